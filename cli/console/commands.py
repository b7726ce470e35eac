"""`brp console` and `brp report`. Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from brp.bootstrap import bootstrap
from brp.domain.errors import Code, PlatformError


def console(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 4300, or any free one if that is taken.")
    ] = None,
) -> None:
    """Serve the operator's console on loopback until Ctrl-C: see what needs attention, decide it, and look at rates."""
    from cli.console.server import serve

    serve(bootstrap(), port)


def report(out: Annotated[Path, typer.Option(help="Where to write it.")] = Path("report.html")) -> None:
    """Write one self-contained HTML page: what needs attention, scores, rates, curves, BKBM, rejects and breaks."""
    from cli.console.report import render_report

    page = render_report(bootstrap(), out.absolute().parent)
    try:
        out.write_text(page, "utf-8", errors="backslashreplace")
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{out} cannot be written ({error.strerror})") from error
    print(f"Wrote {out.absolute()}")
