"""`brp ingest`. It calls the library directly, so it needs no Prefect server."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from brp.adapters import telemetry
from brp.adapters.imports import lasting_imports
from brp.adapters.masking import shown, shown_traceback
from brp.adapters.platform import Platform
from brp.bootstrap import bootstrap
from brp.domain.errors import NoRatesError, PlatformError, as_one
from brp.domain.sources.request import LOAD_OPTIONS, TABLE_OPTIONS, LoadOption, LoadRequest, read_request
from brp.services import first_order
from brp.terminal import wording
from cli.output import Format
from cli.waking import wake_prefect

if TYPE_CHECKING:
    from brp.domain.outcomes import Load
    from brp.services.planning import Job
    from brp.terminal.progress import Bar

_STEPS_PER_FILE = 4
_HELP = {name: field.description for name, field in LoadRequest.model_fields.items()}


def _with_load_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `**options` one option for each field of a load request."""
    signature = inspect.signature(command, eval_str=True)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    parameters = [*own, *map(_parameter, LOAD_OPTIONS)]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _parameter(option: LoadOption) -> inspect.Parameter:
    panel = "For the source table" if option.name in TABLE_OPTIONS else None
    is_date = option.annotation == date | None  # The request reads a date's text itself.
    flag = typer.Option(
        "/".join(option.flags), help=option.help, rich_help_panel=panel, metavar="DATE" if is_date else None
    )
    annotation: Any = Annotated[str | None if is_date else option.annotation, flag]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)


@_with_load_options
def ingest(
    source: Annotated[str, typer.Argument(help=_HELP["source"])],
    files: Annotated[list[Path] | None, typer.Argument(readable=False, help=_HELP["files"])] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what the load would do, and store nothing.")] = False,
    style: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="How a dry run prints rows.")
    ] = Format.TABLE,
    **options: Any,
) -> None:
    """Load a source into the warehouse.

    A table of your own is a CSV or workbook headed by a view's column names:

    brp ingest table rates.csv --dataset fx_spot --provider treasury
    """
    from brp.adapters.traces import find_trace  # Commands that only read never need it.

    request = read_request(source=source, files=files or [], **options)
    if dry_run:
        from cli.dry_run import show_dry_run

        show_dry_run(request, style)
        return
    with telemetry.tracing(find_trace("ingest")):
        failures = _load_all(request)
        telemetry.log_failures(failures)
    if failures:
        raise as_one(failures)


def _load_all(request: LoadRequest) -> list[PlatformError]:
    """Load each file of a request, check the provider order, and return the errors of whatever failed."""
    with lasting_imports():
        from brp.services.planning import plan_loads
        from brp.terminal.progress import progress

    platform = bootstrap()
    platform.require("alert_topic_arn")
    jobs = plan_loads(platform.settings, [request])
    with progress(_STEPS_PER_FILE * len(jobs)) as bar:
        outcomes = [outcome for job in jobs for outcome in _follow(platform, job, bar)]
    loads = [each for each in outcomes if not isinstance(each, PlatformError)]
    wake_prefect({name for load in loads for name in load.changed}, has_alerts=any(load.holds for load in loads))
    failures = [each for each in outcomes if isinstance(each, PlatformError)]
    try:
        first_order.adopt_or_check(platform.warehouse, platform.terms())
    except PlatformError as error:
        failures.append(error)
    return failures


def _follow(platform: Platform, planned: Job, bar: Bar) -> list[Load | PlatformError]:
    """Make each load that a job takes, and give the loads and the failures."""
    from brp.services.courses import is_failure, plan_course
    from brp.services.loading import record_failure

    try:
        course = plan_course(platform, planned)
    except PlatformError as error:
        return [record_failure(platform, planned, error, None)]
    bar.lengthen(_STEPS_PER_FILE * (len(course.jobs) - 1))
    outcomes = []
    for job in course:
        outcome = _load(platform, job, partial(bar.step, about=str(job.window or "")))
        course.note(outcome)
        outcomes += [outcome] if is_failure(outcome) or not isinstance(outcome, PlatformError) else []
    for line in course.notes:
        telemetry.say(shown(line))
    if failure := course.failure():
        outcomes.append(record_failure(platform, planned, failure, None))
    return outcomes


def _load(platform: Platform, job: Job, on_step: Callable[[str], None]) -> Load | PlatformError:
    """Run one load and print its outcome. An error is returned, not raised, so that the other loads go on."""
    import expectations
    from brp.services.loading import load_now

    outcome: Load | PlatformError
    try:
        outcome = load_now(platform, job, expectations.check_rates, on_step)
        lines = wording.load(outcome)
    except NoRatesError as absence:
        outcome, lines = absence, [wording.no_rates(job.origin)]
    except PlatformError as error:
        if os.environ.get("BRP_DEBUG"):
            print(shown_traceback(error), file=sys.stderr)
        outcome, lines = error, [f"Loaded nothing from {job.origin}: {error.code.name}"]
    for line in lines:
        telemetry.say(shown(line))
    return outcome
