"""`brp ingest --dry-run`."""

from collections.abc import Callable

import polars as pl

import expectations
from brp.adapters.masking import shown
from brp.bootstrap import bootstrap
from brp.domain.datasets.normalise import Batch
from brp.domain.errors import PlatformError, as_one
from brp.domain.rows import Row, counted
from brp.domain.sources.request import LoadRequest
from brp.services.courses import is_absence, plan_course
from brp.services.planning import Job, plan_loads
from brp.services.rehearsal import Rehearsal, rehearse
from brp.terminal import wording
from cli.output import Format, note, print_rows

_ROWS_SHOWN = 10
_REJECTS_SHOWN = 5
_MOST_EMPTY_REQUESTS = 5


def show_dry_run(request: LoadRequest, style: Format) -> None:
    """Rehearse each file, or the first request of a download that has rates, and print what it would do."""
    platform, failures, rows = bootstrap(), list[PlatformError](), list[Row]()
    say = (lambda line: print(shown(line))) if style is Format.TABLE else note
    for planned in plan_loads(platform.settings, [request]):
        course = plan_course(platform, planned)
        if len(course.jobs) > 1:
            say(f"This would take {counted(len(course.jobs), 'load')}. Only the first that has rates is tried.")
        for job in course.jobs[:_MOST_EMPTY_REQUESTS]:
            try:
                rows += _show(job, rehearse(platform, job, expectations.check_rates), style, say)
            except PlatformError as error:
                if is_absence(job, error) and job is not course.jobs[:_MOST_EMPTY_REQUESTS][-1]:
                    say(wording.no_rates(job.origin))
                    continue
                failures.append(error.at(job.origin))
            break
        for line in course.notes:
            say(line)
    if style is not Format.TABLE:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        print_rows([dict.fromkeys(columns) | row for row in rows], columns, style)
    say("This was a dry run, so nothing was stored.")
    if failures:
        raise as_one(failures)


def _show(job: Job, rehearsal: Rehearsal, style: Format, say: Callable[[str], None]) -> list[Row]:
    """Describe a rehearsal, and give its first rows. As a table, they are printed among the lines."""
    say(f"Read {job.source.provider_id} from {job.origin}")
    rows = []
    for batch in rehearsal.publication.batches:
        first = first_rows(batch)
        rows += first.to_dicts()
        if style is Format.TABLE and first.height:
            print_rows(first.to_dicts(), first.columns, style)
        for reject in batch.rejects.head(_REJECTS_SHOWN).iter_rows(named=True):
            say(f"Would reject {reject['location']}: {reject['reason']} ({reject['error_code']})")
    for line in wording.rehearsal(rehearsal.load, rehearsal.shifts, rehearsal.known_providers):
        say(line)
    return rows


def first_rows(batch: Batch) -> pl.DataFrame:
    dataset, rows = batch.dataset, batch.rows.head(_ROWS_SHOWN)
    values = [name for name in dataset.values if rows[name].is_not_null().any()]
    return rows.select(*dataset.series, *values, *dict.fromkeys([dataset.time_field, "rate_date"]), "stale_after")
