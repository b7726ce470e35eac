"""Loads a file by the same code as `brp ingest`, after a dry run, and shows what any load did."""

import re
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from starlette.responses import Response

import expectations
from brp.answers import lineage
from brp.bootstrap import Platform
from brp.changes.loading import dry_run, load_now
from brp.changes.outcomes import describe_dry_run, describe_load
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, printable
from brp.datasets.catalogue import DATASETS
from brp.files.containers import check_bytes
from brp.quality import monitoring
from brp.quality.attention import why_failed
from brp.sources.planning import Job, plan_loads
from brp.sources.registry import PUBLISHERS, mappings_of
from brp.sources.request import TABLE_OPTIONS, in_a_form_s_words, read_request
from brp.sources.source import TABLE, Document
from brp.warehouse.schema import query
from cli.changes import wake_prefect
from cli.console.people import Notice
from cli.console.visit import Visit, as_file
from cli.loading import newest_rows

_OPTIONS = ("source", *TABLE_OPTIONS, "day_first", "decimal_mark", "daily_rates", "reason")
_MOST_REJECTS = 10_000
_WAITS = "Nothing that is served has changed yet. The load waits for a second person, and would have the effect below."


def show(visit: Visit) -> Response:
    """Show the form and, once a file has been sent, what loading it would do."""
    if "upload" not in visit.fields:
        return _form(visit)
    try:
        return _form(visit, tried=_dry_run(visit.platform, _plan(visit)))
    except PlatformError as error:
        return _form(visit, notice=Notice(failure=_in_the_form_s_words(error)))


def receive(visit: Visit) -> Response:
    """Load a file if its form and its effect are as in its dry run. Otherwise keep the file, and show a dry run."""
    key = visit.person.uploads.put(visit.upload) if visit.upload else visit.text("upload") or "none"
    notice = Notice()
    if visit.text("action") == "load":
        try:
            if visit.text("tried") != _reading(visit, key):
                cause = "the form has changed since its dry run, so nothing was loaded"
                raise PlatformError(Code.CHANGED_SINCE_REVIEW, cause, "This is the dry run of the form as it is now.")
            return _load(visit, replace(_plan(visit), reviewed=visit.text("reviewed")))
        except PlatformError as error:
            notice = Notice(failure=_in_the_form_s_words(error))
    return visit.go_to("/load", notice, upload=key, **{name: visit.text(name) for name in _OPTIONS})


def _reading(visit: Visit, upload_key: str) -> str:
    """Identify a file, and the way in which the form says to read it."""
    return sha256(repr([upload_key, *_options(visit, but="reason").items()]).encode()).hexdigest()[:16]


def _options(visit: Visit, but: str = "") -> dict[str, str]:
    is_table = visit.text("source") == TABLE
    names = (name for name in _OPTIONS if name != but and (is_table or name not in TABLE_OPTIONS))
    return {name: visit.text(name) for name in names if visit.text(name)}


def show_run(visit: Visit) -> Response:
    """Show one load: what became of its rows, its holds and its rejects."""
    run_id = visit.text("run_id").lower()
    for platform in (visit.platform, visit.shown):
        with platform.warehouse.reading() as session:
            if not (counts := session.rows(query("show.run"), run_id=run_id)):
                continue
            holds = session.rows(query("holds.of_run"), run_id=run_id)
            rejects = visit.paged_query("rejects", session, query("show.rejects"), run_id=run_id)
        run = counts[0]
        why = why_failed(run | {"error": run["reason"]}) if run["status"] == "failed" else None
        may_undo = run["status"] == "loaded" and platform is visit.platform
        return visit.page("run.html", run=run, counts=counts, holds=holds, rejects=rejects, why=why, may_undo=may_undo)
    raise PlatformError(Code.RUN_NOT_FOUND, f"there is no load with the id {run_id}")


def original(visit: Visit) -> Response:
    """Give the bytes that a load read."""
    with visit.shown.inquiring() as inquiry:
        found = lineage.original(inquiry, visit.text("run_id"))
    suffix = re.search(r"\.(csv|txt|json|xml|xlsx?|zip|gz)\b", found.origin.lower())
    return as_file(found.data, f"run-{found.run_id}{suffix[0] if suffix else '.dat'}", "application/octet-stream")


def _in_the_form_s_words(error: PlatformError) -> PlatformError:
    remedy = in_a_form_s_words(error.remedy)
    if error.code is Code.FILE_UNRECOGNISED:
        remedy = f"Check that Source and Dataset are right for this file. {remedy.removeprefix(error.code.value)}"
    return PlatformError(error.code, in_a_form_s_words(error.cause), remedy.strip())


def _form(visit: Visit, **values: object) -> Response:
    sources = [TABLE, *PUBLISHERS, *mappings_of(visit.platform.settings)]
    options = {name: visit.text(name) for name in _OPTIONS}
    upload = visit.person.uploads.things.get(key := visit.text("upload"))
    kept = {"key": key, "file_name": upload and upload.name, "reading": _reading(visit, key), "tried": None}
    return visit.page("load.html", 200, **kept | values, sources=sources, datasets=list(DATASETS), options=options)


def _plan(visit: Visit) -> Job:
    if not (upload := visit.person.uploads.things.get(visit.text("upload"))):
        raise UsageError("no file is chosen, or it has been loaded already", "Choose the file.")
    check_bytes(len(upload.data))
    if visit.text("source") == TABLE and not visit.text("provider"):
        raise UsageError("a table of your own needs a provider", "Say whose rates they are, such as treasury.")
    (job,) = plan_loads(visit.platform.settings, [read_request(**_options(visit), files=[Path("upload")])])
    return replace(job, file=Document(job.source, f"{printable(upload.name)}, sent to the console", upload.data))


def _dry_run(platform: Platform, job: Job) -> Row:
    publication, load = dry_run(platform.loader, job, expectations.check_rates)
    batches = publication.batches
    return {
        "digest": load.digest,
        "shifts": load.shifts,
        "lines": [*platform.policy_notice(), *describe_dry_run(load)],
        "newest_rows": {each.dataset.name: newest_rows(each).to_dicts() for each in batches if each.rows.height},
        "rejects": [row for each in batches for row in each.rejects.head(_MOST_REJECTS).to_dicts()],
    }


def _load(visit: Visit, job: Job) -> Response:
    platform = visit.platform
    platform.require("alert_topic_arn")
    load = load_now(platform.loader, job, expectations.check_rates)
    visit.person.uploads.things.pop(visit.text("upload"), None)
    wake_prefect(load.changed, has_alerts=bool(load.holds or load.frozen))
    failure = None
    try:
        platform.require_stored_order()
    except PlatformError as error:
        failure = error
    notice = Notice(describe_load(load), failure)
    holds = [*load.holds, *load.joined, *load.repeated]
    delivered = [mirror for mirror in map(monitoring.mirror_of, load.changed) if mirror]
    if load.proposal_id:
        return visit.go_to("/decisions", replace(notice, lines=[_WAITS, *notice.lines]))
    if len(holds) == 1:
        return visit.go_to(f"/hold/{holds[0]['hold_id']}", notice)
    return visit.go_to(f"/delivery/{delivered[0].name}" if delivered and not holds else f"/run/{load.run_id}", notice)
