"""The pages that show what needs attention and the state of each feed, and the report that joins them."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from starlette.responses import Response

from brp import sample
from brp.answers.inquiry import Inquiry
from brp.bootstrap import Platform
from brp.core.errors import Code, PlatformError
from brp.core.imports import is_installed
from brp.core.settings import Settings
from brp.core.text import Row
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.delivery.declared import MIRRORS
from brp.quality import data_docs, record
from brp.quality.attention import Attention, needing_attention
from brp.sample import is_sample
from brp.ticks.feeds import Health
from brp.warehouse.schema import query
from cli.console import charts
from cli.console.visit import Visit, render

_MOST_ROWS = 25


def show_attention(visit: Visit) -> Response:
    return visit.page("attention.html", found=_attention(visit.shown))


def show_feeds(visit: Visit) -> Response:
    with visit.shown.inquiring() as inquiry:
        values = state_of_feeds(inquiry)
        runs = inquiry.session.rows(f"{query('show.runs')} LIMIT {_MOST_ROWS + 1}")
        bkbm = charts.bkbm_timeline(inquiry)
    ticks = tick_healths(visit.shown.settings)
    values["data_docs"] = data_docs.exist(visit.platform.settings) and visit.console.link_to_data_docs
    return visit.page("feeds.html", **values, ticks=ticks, runs=runs, bkbm=bkbm, mirrors=list(MIRRORS.values()))


def show_data_docs(visit: Visit) -> Response:
    """Serve a file of the Data Docs. Their scripts come from CDNs, so they run apart from the console's pages."""
    platform, path = visit.console.platform, visit.text("path")
    if (body := data_docs.read(platform.settings, platform.aws, path)) is None:
        raise PlatformError(
            Code.ID_NOT_FOUND, "the Data Docs have no such page", "Run the monitor, and open them again."
        )
    apart = {"Content-Security-Policy": "sandbox allow-scripts", "Referrer-Policy": "no-referrer"}
    return Response(body, headers=apart, media_type=data_docs.media_type(path))


def state_of_feeds(inquiry: Inquiry) -> Row:
    """Gather the values that the page and the report both show."""
    session, providers = inquiry.session, {}
    for name, dataset in DATASETS.items():
        rows = f"({query('report.newest_fx')})" if dataset is FX_SPOT else f"market_raw.live_{name}"
        providers[name] = session.rows(query("report.freshness", rows=rows))
    return {
        "providers": providers,
        "scores": {row["dataset"]: row for row in record.scores(session, inquiry.now)},
        "rejects": session.rows(f"{query('show.rejects')} LIMIT {_MOST_ROWS + 1}", run_id=None),
        "breaks": list(map(_without_own_data, session.rows(f"{query('show.breaks')} LIMIT {_MOST_ROWS + 1}"))),
        "most": _MOST_ROWS,
    }


def tick_healths(settings: Settings) -> dict[str, Health]:
    """Read each tick feed's health. A failure is ignored here, since the monitor reports it as a failed check."""
    if settings.has_ticks and is_installed("ticks"):
        from brp.ticks.queries import healths

        with suppress(PlatformError):
            return {feed.dataset: health for feed, health in healths(settings).items()}
    return {}


def _without_own_data(break_: Row) -> Row:
    """Leave out the keys and values of a break in a table of the bank's own, since they may be a customer's."""
    if break_["place"] in ("providers", "warehouse", *(mirror.table for mirror in MIRRORS.values())):
        return break_
    return break_ | {"subject": "a row", "detail": "`brp show breaks` has its key and its values."}


def render_report(own: Platform, folder: Path) -> str:
    """Return the report's HTML. `folder` is where it will be saved, which its link to the Data Docs is relative to."""
    platform = sample.as_it_was_replayed(own)
    index = platform.settings.data_docs / data_docs.INDEX
    with platform.inquiring() as inquiry:
        values = state_of_feeds(inquiry) | {
            "histories": list(filter(None, charts.histories(inquiry))),
            "curves": list(filter(None, charts.curves(inquiry))),
            "bkbm": charts.bkbm_timeline(inquiry),
        }
    return render(
        "export.html",
        platform,
        **values,
        link=None,
        found=_attention(platform),
        ticks=tick_healths(platform.settings),
        data_docs=quote(Path(os.path.relpath(index, folder)).as_posix()) if index.exists() else None,
    )


def _attention(platform: Platform) -> Attention:
    return needing_attention(platform.warehouse, platform.settings, platform.route, is_sample(platform))
