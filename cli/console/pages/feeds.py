"""The state of each feed: how fresh it is, its score, and its loads, rejected rows and breaks."""

from contextlib import suppress

from starlette.responses import Response

from brp.adapters.extras import is_installed
from brp.adapters.settings import Settings
from brp.adapters.warehouse import quality
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS, FX_SPOT
from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.errors import PlatformError
from brp.domain.rows import Row
from brp.services.answers.inquiry import Inquiry, inquiring
from brp.ticks.health import Health
from cli.console import overview
from cli.console.visit import Visit

_MOST_ROWS = 25


def show(visit: Visit) -> Response:
    with inquiring(visit.shown) as inquiry:
        values = state_of_feeds(inquiry)
        runs = inquiry.session.rows(f"{query('show.runs')} LIMIT {_MOST_ROWS + 1}")
        bkbm = overview.bkbm_timeline(inquiry)
    ticks = tick_healths(visit.shown.settings)
    return visit.page("feeds.html", **values, ticks=ticks, runs=runs, bkbm=bkbm, mirrors=list(MIRRORS.values()))


def state_of_feeds(inquiry: Inquiry) -> Row:
    """Gather the values that the page and the report both show."""
    session, providers = inquiry.session, {}
    for name, dataset in DATASETS.items():
        rows = f"({query('report.newest_fx')})" if dataset is FX_SPOT else f"market_raw.live_{name}"
        providers[name] = session.rows(query("report.freshness", rows=rows))
    return {
        "providers": providers,
        "scores": {row["dataset"]: row for row in quality.scores(session, inquiry.now)},
        "rejects": session.rows(f"{query('show.rejects')} LIMIT {_MOST_ROWS + 1}", run_id=None),
        "breaks": list(map(_without_own_data, session.rows(f"{query('show.breaks')} LIMIT {_MOST_ROWS + 1}"))),
        "most": _MOST_ROWS,
    }


def tick_healths(settings: Settings) -> dict[str, Health]:
    """Read each tick feed's health. A failure is ignored here, since the monitor reports it as a failed check."""
    if settings.has_ticks and is_installed("ticks"):
        from brp.ticks.questions import healths

        with suppress(PlatformError):
            return {feed.dataset: health for feed, health in healths(settings).items()}
    return {}


def _without_own_data(break_: Row) -> Row:
    """Leave out the keys and values of a break in a table of the bank's own, since they may be a customer's."""
    if break_["place"] in ("providers", "warehouse", *(mirror.table for mirror in MIRRORS.values())):
        return break_
    return break_ | {"subject": "a row", "detail": "`brp show breaks` has its key and its values."}
