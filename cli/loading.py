"""`brp ingest`. It calls the library directly, so it needs no Prefect server."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from brp.adapters import telemetry
from brp.adapters.masking import shown, shown_traceback
from brp.adapters.platform import Platform
from brp.bootstrap import bootstrap
from brp.domain.errors import PlatformError, as_one
from brp.domain.sources.request import LOAD_OPTIONS, TABLE_OPTIONS, LoadOption, LoadRequest
from brp.services import first_order
from brp.terminal import wording
from cli.waking import wake_prefect

if TYPE_CHECKING:
    from brp.domain.outcomes import Load
    from brp.services.planning import Job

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
    flag = typer.Option("/".join(option.flags), help=option.help, rich_help_panel=panel)
    annotation = Annotated[option.annotation, flag]  # type: ignore[name-defined]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)


@_with_load_options
def ingest(
    source: Annotated[str, typer.Argument(help=_HELP["source"])],
    files: Annotated[list[Path] | None, typer.Argument(readable=False, help=_HELP["files"])] = None,
    **options: Any,
) -> None:
    """Load a source into the warehouse.

    A table of your own is a CSV or workbook headed by a view's column names:

    brp ingest table rates.csv --dataset fx_spot --provider treasury
    """
    from brp.adapters.traces import find_trace  # Commands that only read never need it.

    with telemetry.tracing(find_trace("ingest")):
        failures = _load_all(LoadRequest(source=source, files=files or [], **options))
        telemetry.log_failures(failures)
    if failures:
        raise as_one(failures)


def _load_all(request: LoadRequest) -> list[PlatformError]:
    """Load each file of a request, check the provider order, and return the errors of whatever failed."""
    from brp.services.planning import plan_loads
    from brp.terminal.progress import progress

    platform = bootstrap()
    platform.require("alert_topic_arn")
    jobs = plan_loads(platform.settings, [request])
    with progress(_STEPS_PER_FILE * len(jobs)) as on_step:
        outcomes = [_load(platform, job, on_step) for job in jobs]
    loads = [each for each in outcomes if not isinstance(each, PlatformError)]
    wake_prefect({name for load in loads for name in load.changed}, has_alerts=any(load.holds for load in loads))
    failures = [each for each in outcomes if isinstance(each, PlatformError)]
    try:
        first_order.adopt_or_check(platform.warehouse, platform.terms())
    except PlatformError as error:
        failures.append(error)
    return failures


def _load(platform: Platform, job: Job, on_step: Callable[[str], None]) -> Load | PlatformError:
    """Run one load and print its outcome. An error is returned, not raised, so that the other loads go on."""
    import expectations
    from brp.services.loading import load_now

    outcome: Load | PlatformError
    try:
        outcome = load_now(platform, job, expectations.check_rates, on_step)
        lines = wording.load(outcome)
    except PlatformError as error:
        if os.environ.get("BRP_DEBUG"):
            print(shown_traceback(error), file=sys.stderr)
        outcome, lines = error, [f"Loaded nothing from {job.origin}: {error.code.name}"]
    for line in lines:
        telemetry.say(shown(line))
    return outcome
