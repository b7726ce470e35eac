"""`brp gate`, `brp config` and `brp report`."""

from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated

import typer

from blocks.settings import read_settings
from blocks.warehouse import quality
from blocks.warehouse.statements import query
from cli.changes import signing
from cli.output import Format, FormatOption, print_rows
from cli.reading import reading
from domain.datasets.views import VIEWS
from domain.errors import Code, PlatformError, UsageError
from domain.quality.results import THRESHOLD, TOLERANCE

_RUN_IT = "Run `python -m flows.quality_monitor`, and check its schedule."


def gate(dataset: Annotated[str, typer.Argument(help=f"{', '.join(VIEWS)}, or a registered table.")]) -> None:
    """Exit 1 if consumers of a dataset should halt."""
    dataset, now = dataset.lower(), read_settings().clock()
    with reading() as session:
        scores = {row["dataset"]: row for row in quality.scores(session, now)}
        failed = [
            r
            for r in session.rows(query("show.breaks"))
            if (r["dataset"], r["break_type"]) == (dataset, "failed_check")
        ]
        is_unused = dataset in VIEWS and not (
            session.rows(f"SELECT 1 AS one FROM {VIEWS[dataset]} LIMIT 1") or quality.unserved(session, dataset)
        )
        if not (scores or session.value(query("quality.has_loaded"))):
            remedy = "Check that BRP_HOME, BRP_ENV and any Snowflake settings are those of the flows."
            raise PlatformError(Code.HALT_REQUIRED, "this warehouse is empty, and the monitor has never run", remedy)
    if dataset not in VIEWS and scores and dataset not in scores:
        raise UsageError(f"the monitor knows no dataset {dataset}", f"Choose from {', '.join(scores)}.")
    score = scores.get(dataset)
    if (is_unused or (score and dataset not in VIEWS)) and not (score and score["total_checks"]):
        print(f"{dataset} is not in use, so there is nothing to halt.")
    elif not score:
        raise PlatformError(Code.HALT_REQUIRED, "the quality monitor has never run", _RUN_IT)
    elif score["overdue_at"] < now:
        cause = f"the quality monitor last ran at {score['checked_at']:%Y-%m-%d %H:%M} UTC"
        raise PlatformError(Code.HALT_REQUIRED, cause, _RUN_IT)
    elif score["halt_required"]:
        checks = "; ".join(f"{row['subject']} ({row['detail']})" for row in failed)
        cause = f"{dataset} scores {score['quality_score']}, under {score['threshold'].normalize()}. It fails: {checks}"
        raise PlatformError(Code.HALT_REQUIRED, cause)
    elif score["total_checks"]:
        print(f"{dataset} scores {score['quality_score']}: go ahead.")
    elif dataset in map(str.lower, read_settings().unmonitored):
        print(f"{dataset} is in BRP_UNMONITORED.")
    else:
        raise PlatformError(Code.HALT_REQUIRED, f"{dataset} was not in use at the monitor's last run", _RUN_IT)


def config(
    key: Annotated[str | None, typer.Argument(help=f"{THRESHOLD} or {TOLERANCE}.")] = None,
    value: Annotated[str | None, typer.Argument(help="From 0 to 1.")] = None,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "",
    style: FormatOption = Format.TABLE,
) -> None:
    """Show every version of the monitor's threshold and tolerance, or add one."""
    if key:
        if key not in (THRESHOLD, TOLERANCE) or not value or not reason.strip():
            raise UsageError(f"give {THRESHOLD} or {TOLERANCE}, a value and --reason")
        with signing(reason.strip()) as desk:
            quality.configure(desk.session, key, _share(value), desk.terms.signed)
    with reading() as session:
        columns, rows = session.table(query("show.config"))
    print_rows(rows, columns, style)


def report(out: Annotated[Path, typer.Option(help="Where to write it.")] = Path("report.html")) -> None:
    """Write one self-contained HTML page: what needs attention, scores, rates, curves, BKBM, rejects and breaks."""
    from cli.report.page import render  # The charts take a second to import.

    with reading() as session:
        page = render(session, read_settings(), out.absolute().parent)
    try:
        out.write_text(page, "utf-8", errors="backslashreplace")
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{out} cannot be written ({error.strerror})") from error
    print(f"Wrote {out.absolute()}")


def _share(text: str) -> Decimal:
    try:
        if 0 <= (value := round(Decimal(text), 8)) <= 1:
            return value
    except InvalidOperation:
        pass
    raise UsageError(f"{text} is not a number from 0 to 1")
