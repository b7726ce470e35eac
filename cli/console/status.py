"""The pages that show what needs attention, and the state of each feed."""

from contextlib import suppress

from starlette.responses import Response

from brp.answers.inquiry import Inquiry
from brp.bootstrap import Platform
from brp.core.errors import PlatformError
from brp.core.imports import is_installed
from brp.core.text import Row
from brp.datasets.catalogue import DATASETS
from brp.delivery.declared import MIRRORS
from brp.quality import data_docs, record
from brp.quality.attention import Attention, needing_attention
from brp.quality.freshness import freshness_of
from brp.quality.scoring import failed_checks, why_halted
from brp.sample import is_sample
from brp.ticks.feeds import Health
from brp.warehouse.schema import query
from cli.console import charts
from cli.console.access import turned_away
from cli.console.visit import Visit


def show_attention(visit: Visit) -> Response:
    return visit.page("attention.html", found=attention(visit.shown))


def attention(platform: Platform) -> Attention:
    return needing_attention(platform.warehouse, platform.settings, platform.route, is_sample(platform))


def show_feeds(visit: Visit) -> Response:
    with visit.shown.inquiring() as inquiry:
        values: Row = state_of_feeds(inquiry) | {"bkbm": charts.bkbm_timeline(inquiry)}
        runs = visit.paged_query("loads", inquiry.session, query("show.runs"))
        rejects = visit.paged_query("rejects", inquiry.session, query("show.rejects"), run_id=None)
    has_data_docs = data_docs.exist(visit.platform.settings)
    return visit.page(
        "feeds.html",
        **values,
        runs=runs,
        rejects=rejects,
        ticks=tick_healths(visit.shown),
        mirrors=list(visit.shown.mirrors.values()),
        data_docs=has_data_docs and f"/data-docs/{visit.person.data_docs_key}/{data_docs.INDEX}",
    )


def show_data_docs(visit: Visit) -> Response:
    """Serve a file of the Data Docs. Their scripts come from CDNs, so they run apart from the console's pages."""
    try:
        body = data_docs.read(visit.own.settings, visit.own.aws, visit.text("path"))
    except PlatformError as error:
        return turned_away(str(error), 502)
    if body is None:
        return turned_away("The Data Docs have no such page. Once the monitor has run, open them again.", 404)
    apart = {"Content-Security-Policy": "sandbox allow-scripts", "Referrer-Policy": "no-referrer"}
    return Response(body, headers=apart, media_type=data_docs.media_type(visit.text("path")))


def state_of_feeds(inquiry: Inquiry) -> Row:
    """Gather the values that the page and the report both show."""
    breaks = inquiry.session.rows(query("show.breaks"))
    scores = {row["dataset"]: row for row in record.scores(inquiry.session, inquiry.now)}
    return {
        "by_dataset": {name: freshness_of(inquiry, dataset) for name, dataset in DATASETS.items()},
        "scores": scores,
        "halts": {name: why_halted(row, breaks) for name, row in scores.items() if row["halt_required"]},
        "breaks": list(map(shown_break, breaks)),
    }


def tick_healths(platform: Platform) -> dict[str, Health]:
    """Read each tick feed's health. A failure is ignored here, since the monitor reports it as a failed check."""
    if platform.settings.has_ticks and is_installed("ticks"):
        from brp.ticks.health import healths

        with suppress(PlatformError):
            return {feed.dataset: health for feed, health in healths(platform.settings, platform.warehouse).items()}
    return {}


def shown_break(break_: Row) -> Row:
    """Word a break. One in a table of the bank's own has no key and no value, since they may be a customer's."""
    if break_["break_type"] == "failed_check":
        return break_ | {"what": failed_checks([break_])}
    if break_["place"] in ("providers", *(mirror.table for mirror in MIRRORS.values())):
        return break_ | {"what": f"{break_['subject']}: {break_['detail']}"}
    return break_ | {"what": "A row differs. An approver can see it on that table's Delivery page."}
