"""`brp ingest`. It calls the library directly, so it needs no Prefect server."""

import inspect
import os
import sys
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

import expectations
from brp.bootstrap import bootstrap
from brp.changes import loading
from brp.changes.loading import Attempt, attempts, carry_out
from brp.changes.outcomes import Load, describe_dry_run
from brp.core import telemetry
from brp.core.errors import PlatformError, as_one
from brp.core.imports import as_if_missing
from brp.core.progress import Bar, progress
from brp.core.secrets import safe_to_print, shown_traceback
from brp.core.telemetry import find_trace
from brp.core.text import Row, counted
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.dataset import Context
from brp.datasets.normalise import Batch
from brp.datasets.usual_sizes import roughly, usual_size
from brp.sources.backfill import Backfill, describe_no_rates, is_absence, plan_backfill
from brp.sources.fetching import FetchContext
from brp.sources.planning import Job, plan_loads
from brp.sources.request import LOAD_OPTIONS, TABLE_OPTIONS, LoadOption, LoadRequest, read_request
from brp.sources.source import Publication
from cli.changes import wake_prefect
from cli.output import Format, note, print_rows

_STEPS_PER_FILE = 4
_HELP = {name: field.description for name, field in LoadRequest.model_fields.items()}

_MOST_SERIES_SHOWN = 300
_REJECTS_SHOWN = 5
_MOST_EMPTY_REQUESTS = 5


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
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help=f"Store nothing. Show the newest row of up to {_MOST_SERIES_SHOWN} series, with a spot rate's usual "
            "size, and then the counts, what would be held and what would change.",
        ),
    ] = False,
    style: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="How a dry run prints rows.")
    ] = Format.TABLE,
    **options: Any,
) -> None:
    """Load a source into the warehouse. This needs no Prefect server, and is not a flow run.

    A table of your own is a CSV or workbook headed by a view's column names:

    brp ingest table rates.csv --dataset fx_spot --provider treasury
    """

    request = read_request(source=source, files=files or [], **options)
    if dry_run:
        show_dry_run(request, style)
        return
    with telemetry.tracing(find_trace("ingest")):
        failures = _load_all(request)
        telemetry.log_failures(failures)
    if failures:
        raise as_one(failures)


def _load_all(request: LoadRequest) -> list[PlatformError]:
    """Load each file of a request, check the provider order, and return the errors of whatever failed."""
    platform = bootstrap()
    platform.require("alert_topic_arn")
    platform = platform.under_policy()
    for line in platform.policy_notice():
        _say(line)
    jobs = plan_loads(platform.settings, [request])
    with progress(_STEPS_PER_FILE * len(jobs)) as bar:

        def plan(context: FetchContext, job: Job) -> Backfill:
            backfill = plan_backfill(context, job)
            bar.lengthen(_STEPS_PER_FILE * (len(backfill.jobs) - 1))
            return backfill

        made = [_load(attempt, bar) for job in jobs for attempt in attempts(platform.loader, job, _say, plan)]
    loads = [attempt.load for attempt in made if attempt.load]
    wake_prefect(
        {name for load in loads for name in load.changed}, has_alerts=any(load.holds or load.frozen for load in loads)
    )
    failures = [attempt.failure.at(attempt.job.origin) for attempt in made if attempt.failure]
    try:
        platform.require_stored_order()
    except PlatformError as error:
        failures.append(error)
    return failures


def _load(attempt: Attempt, bar: Bar) -> Attempt:
    """Carry out one load and print its outcome. A failure is not raised, so that the other loads go on."""
    if not attempt.failure:
        carry_out(attempt, _gate, partial(bar.step, about=str(attempt.job.window or "")))
    if attempt.raised and os.environ.get("BRP_DEBUG"):
        print(shown_traceback(attempt.raised), file=sys.stderr)
    for line in attempt.lines():
        _say(line)
    return attempt


def _gate(dataset: str, rows: pl.DataFrame, context: Context) -> tuple[str, ...]:
    """Run the gate. This process has no other use for Great Expectations, so it starts without its SQL and S3 parts."""
    with as_if_missing("sqlalchemy", "boto3", "botocore"):
        expectations.prepare()
    return expectations.check_rates(dataset, rows, context)


def _say(line: str) -> None:
    telemetry.say(safe_to_print(line))


def show_dry_run(request: LoadRequest, style: Format) -> None:
    """Try each file, or the first request of a download that has rates, and print what it would do."""
    platform, failures, rows = bootstrap().under_policy(), list[PlatformError](), list[Row]()
    say = (lambda line: print(safe_to_print(line))) if style is Format.TABLE else note
    for line in platform.policy_notice():
        say(line)
    jobs = plan_loads(platform.settings, [request])
    if len(jobs) > 1:
        say("Each file is tried alone. In a real load it is also compared with the files before it.")
    for planned in jobs:
        backfill = plan_backfill(platform.loader.fetch_context, planned)
        if len(backfill.jobs) > 1:
            say(f"This would take {counted(len(backfill.jobs), 'load')}. Only the first that has rates is tried.")
        for job in backfill.jobs[:_MOST_EMPTY_REQUESTS]:
            try:
                rows += _show(job, *loading.dry_run(platform.loader, job, _gate), style, say)
            except PlatformError as error:
                if is_absence(job, error) and job is not backfill.jobs[:_MOST_EMPTY_REQUESTS][-1]:
                    say(describe_no_rates(job.origin))
                    continue
                failures.append(error.at(job.origin))
            break
        for line in backfill.notes:
            say(line)
    if style is not Format.TABLE:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        print_rows([dict.fromkeys(columns) | row for row in rows], columns, style)
    say("This was a dry run, so nothing was stored.")
    if failures:
        raise as_one(failures)


def _show(job: Job, publication: Publication, load: Load, style: Format, say: Callable[[str], None]) -> list[Row]:
    """Describe a dry run, and give each series' newest row. As a table, they are printed among the lines."""
    say(f"Read {job.source.provider_id} from {job.origin}")
    rows = []
    for batch in publication.batches:
        newest = newest_rows(batch)
        rows += newest.to_dicts()
        if style is Format.TABLE and newest.height:
            print_rows(newest.to_dicts(), newest.columns, style)
        for reject in batch.rejects.head(_REJECTS_SHOWN).iter_rows(named=True):
            say(f"Would reject {reject['location']}: {reject['reason']} ({reject['error_code']})")
    for line in describe_dry_run(load):
        say(line)
    return rows


def newest_rows(batch: Batch) -> pl.DataFrame:
    """Give each series' newest row. An exchange rate has its pair's usual size beside it, so that a slip stands out."""
    dataset = batch.dataset
    rows = batch.rows.filter(pl.col("valid_at") == pl.max("valid_at").over(dataset.series_key)).head(_MOST_SERIES_SHOWN)
    values = [name for name in dataset.values if rows[name].is_not_null().any()]
    if dataset is FX_SPOT:
        sizes = [(size := usual_size(pair)) and roughly(size) for pair in rows.select(dataset.series).rows()]
        rows, values = rows.with_columns(usual_size=pl.Series(sizes, dtype=pl.String)), [*values, "usual_size"]
    return rows.select(*dataset.series, *values, *dict.fromkeys([dataset.time_field, "rate_date"]), "stale_after")
