"""Loading a file: a dry run first, and then the load itself, by the same code as `brp ingest`."""

from dataclasses import replace
from pathlib import Path

from starlette.responses import Response

from brp.bootstrap import Platform
from brp.changes.loading import dry_run, load_now
from brp.changes.outcomes import describe_dry_run, describe_load
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, printable
from brp.datasets.catalogue import DATASETS
from brp.files.containers import check_bytes
from brp.quality import monitoring
from brp.sources.planning import Job, plan_loads
from brp.sources.registry import PUBLISHERS, mappings_of
from brp.sources.request import TABLE_OPTIONS, in_a_form_s_words, read_request
from brp.sources.source import TABLE, Document
from cli.changes import wake_prefect
from cli.console.visit import Notice, Visit
from cli.loading import newest_rows

_OPTIONS = ("source", *TABLE_OPTIONS, "day_first", "decimal_mark", "daily_rates", "reason")
_REJECTS_SHOWN = 20


def show(visit: Visit) -> Response:
    """Show the form and, once a file has been sent, what loading it would do."""
    if "upload" not in visit.fields:
        return _form(visit)
    try:
        return _form(visit, tried=_dry_run(visit.platform, _plan(visit)))
    except PlatformError as error:
        return _form(visit, notice=Notice(failure=_in_the_form_s_words(error)))


def receive(visit: Visit) -> Response:
    """Keep a file until it is loaded, and send the browser to its dry run."""
    key = visit.console.uploads.put(visit.upload) if visit.upload else visit.text("upload") or "none"
    return visit.go_to("/load", Notice(), upload=key, **{name: visit.text(name) for name in _OPTIONS})


def confirm(visit: Visit) -> Response:
    try:
        return _load(visit, _plan(visit))
    except PlatformError as error:
        return visit.go_to("/load", Notice(failure=_in_the_form_s_words(error)))


def _in_the_form_s_words(error: PlatformError) -> PlatformError:
    remedy = in_a_form_s_words(error.remedy)
    if error.code is Code.FILE_UNRECOGNISED:
        remedy = f"Check that Source and Dataset are right for this file. {remedy.removeprefix(error.code.value)}"
    return PlatformError(error.code, in_a_form_s_words(error.cause), remedy.strip())


def _form(visit: Visit, **values: object) -> Response:
    sources = [TABLE, *PUBLISHERS, *mappings_of(visit.platform.settings)]
    options = {name: visit.text(name) for name in _OPTIONS}
    upload = visit.console.uploads.things.get(key := visit.text("upload"))
    kept = {"key": key, "file_name": upload and upload.name, "tried": None}
    return visit.page("load.html", 200, **kept | values, sources=sources, datasets=list(DATASETS), options=options)


def _plan(visit: Visit) -> Job:
    if not (upload := visit.console.uploads.things.get(visit.text("upload"))):
        raise UsageError("no file is chosen, or it has been loaded already", "Choose the file.")
    check_bytes(len(upload.data))
    if (is_table := visit.text("source") == TABLE) and not visit.text("provider"):
        raise UsageError("a table of your own needs a provider", "Say whose rates they are, such as treasury.")
    options = {name: visit.text(name) for name in _OPTIONS if is_table or name not in TABLE_OPTIONS}
    (job,) = plan_loads(visit.platform.settings, [read_request(**options, files=[Path("upload")])])
    return replace(job, file=Document(job.source, f"{printable(upload.name)}, sent to the console", upload.data))


def _dry_run(platform: Platform, job: Job) -> Row:
    import expectations  # Slow to import.

    publication, load = dry_run(platform.loader, job, expectations.check_rates)
    batches = publication.batches
    return {
        "lines": [*platform.policy_notice(), *describe_dry_run(load)],
        "newest_rows": {each.dataset.name: newest_rows(each).to_dicts() for each in batches if each.rows.height},
        "rejects": [row for each in batches for row in each.rejects.head(_REJECTS_SHOWN).to_dicts()],
    }


def _load(visit: Visit, job: Job) -> Response:
    import expectations  # Slow to import.

    platform = visit.platform
    platform.require("alert_topic_arn")
    load = load_now(platform.loader, job, expectations.check_rates)
    del visit.console.uploads.things[visit.text("upload")]
    wake_prefect(load.changed, has_alerts=bool(load.holds or load.frozen))
    failure = None
    try:
        platform.require_stored_order()
    except PlatformError as error:
        failure = error
    notice = Notice(describe_load(load), failure)
    if holds := [*load.holds, *load.joined, *load.repeated]:
        return visit.go_to(f"/hold/{holds[0]['hold_id']}", notice)
    delivered = [name for name in load.changed if monitoring.mirror_of(name)]
    return visit.go_to(f"/delivery/{delivered[0]}" if delivered else "/load", notice)
