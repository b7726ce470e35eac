"""The commands that run and watch the platform: `up`, `deploy`, `worker`, `doctor`, `gate`, `console` and more."""

import os
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from brp.bootstrap import bootstrap
from brp.core import process
from brp.core.errors import Code, PlatformError
from brp.datasets.catalogue import DATASETS
from brp.quality import record
from brp.quality.scoring import verdict
from cli.options import platform_to_read
from cli.output import Format, FormatOption, note, print_rows

Env = Literal["local", "dev", "uat", "prod"]


def up(port: Annotated[int, typer.Option(min=1, max=65535, help="The port of the server and its UI.")] = 4200) -> None:
    """Run a Prefect server on loopback, every flow on its schedule, and the automations, until Ctrl-C."""
    from flows.runtime.environment import new_login, use_login

    # Set the home and the login before Prefect is imported. The runs inherit both.
    os.environ["BRP_HOME"] = str(process.home())
    use_login(new_login(port))
    from deployments.up import run_everything

    run_everything(port)


def deploy(
    env: Annotated[Env, typer.Option(help="The environment to set up.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the SQL and every other change; make none.")
    ] = False,
    work_pool: Annotated[str | None, typer.Option(help="The work pool; by default brp-ENV.")] = None,
    save_connections: Annotated[
        bool,
        typer.Option("--save-connections", help="Also store the DSNs and Snowflake's key in Prefect, as blocks."),
    ] = False,
) -> None:
    """Set up an environment: Snowflake, Prefect's blocks, deployments and automations, SSM and CloudWatch."""
    os.environ["BRP_ENV"] = env
    platform = bootstrap()
    _prepare_for_prefect()
    from deployments.deploy import deploy_environment

    deploy_environment(platform, work_pool or f"brp-{env}", save_connections, dry_run)


def worker(
    work_pool: Annotated[str | None, typer.Option(help="The work pool; by default brp-ENV.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many runs may go at once, besides the continuous ones.")] = 6,
) -> None:
    """Run what `brp deploy` has set up: the scheduled flows from the work pool, and the continuous ones."""
    platform = bootstrap()
    _prepare_for_prefect()
    from deployments.worker import work

    work(platform, work_pool or f"brp-{platform.settings.env}", limit)


def doctor(
    env: Annotated[Env | None, typer.Option(help="The environment; by default BRP_ENV.")] = None,
    test_alert: Annotated[bool, typer.Option("--test-alert", help="Send a test to wherever alerts go.")] = False,
    style: FormatOption = Format.TABLE,
) -> None:
    """Check every connection, table, deployment and automation, changing nothing. Exits 1 on any fault."""
    os.environ |= {"BRP_ENV": env} if env else {}
    platform = bootstrap(allow_misspelt=True)
    _prepare_for_prefect()
    from deployments.doctor import examine

    findings = [asdict(finding) for finding in examine(platform, test_alert)]
    print_rows(findings, list(findings[0]), style, ["check", "status", "detail"])
    if faults := [finding for finding in findings if finding["status"] == "fault"]:
        for fault in faults:
            note(f"{fault['error_code']}: {fault['check']}: {fault['detail'].rstrip('.')}. {fault['remedy']}")
        raise typer.Exit(1)


def _prepare_for_prefect() -> None:
    from flows.runtime.environment import prepare_for_prefect  # Importing `flows` makes a folder.

    prepare_for_prefect()


def gate(dataset: Annotated[str, typer.Argument(help=f"{', '.join(DATASETS)}, or a registered table.")]) -> None:
    """Exit 1 if consumers of a dataset should halt."""
    platform = platform_to_read().under_policy()
    with platform.warehouse.reading() as session:
        standing = record.standing(session, dataset.lower(), platform.now())
    print(f"{verdict(standing, platform.settings.unmonitored, platform.now())}.")


def console(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 4300, or any free one if that is taken.")
    ] = None,
    host: Annotated[str, typer.Option(help="Where to listen. Any but loopback needs sign-in.")] = "127.0.0.1",
) -> None:
    """Serve the operator's console until Ctrl-C: see what needs attention, decide it, and look at rates."""
    from cli.console.server import serve

    serve(bootstrap(), host, port)


def report(
    out: Annotated[Path, typer.Option(help="Where to write it.")] = Path("report.html"),
    on: Annotated[
        datetime | None,
        typer.Option("--on", "--date", formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Summarise that day instead."),
    ] = None,
) -> None:
    """Write one self-contained HTML page of how things stand, or the risk officer's summary of a day."""
    from cli.console.reports import render_day, render_report

    page = render_day(bootstrap(), on.date()) if on else render_report(bootstrap(), out.absolute().parent)
    try:
        out.write_text(page, "utf-8", errors="backslashreplace")
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{out} cannot be written ({error.strerror})") from error
    print(f"Wrote {out.absolute()}")
