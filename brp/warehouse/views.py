"""Lists every view, and builds the derived ones for datasets, crosses, periods and curves.

A view and a command that answer alike share one query.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from brp.datasets.catalogue import DATASETS, FX_SPOT, SWAP_CURVE
from brp.datasets.dataset import Dataset
from brp.warehouse.schema import query, read_folder

_FIRST_ABOVE_DERIVED = "10"
"""A view whose file has this number or a higher one is created after the derived views, and may read them."""

GRID_VIEWS = {
    "swap_curve": "market.v_swap_grid",
    "ois_curve": "market.v_ois_grid",
    "government_yields": "market.v_government_yield_grid",
}
NEWEST_SWAP_GRID = "market.v_swap_grid_current"
_POINT_NAMES = {"ois_curve": "OIS", "government_yields": "yield"}
_IN_DATES = "next_date >= CAST($first_day AS DATE) - 3 AND rate_date <= CAST($last_day AS DATE) + 1"
"""This is a little wide, since BRP_FX_CLOSE may count a quote for the day before or after its own."""
_HOMES = "'NZD', 'AUD'"
_IS_THE_PAIR = "base_currency = $base AND quote_currency = $quote"
_A_MONTH = {"first_day": "CAST(DATE_TRUNC('month', rate_date) AS DATE)", "last_day": "LAST_DAY(rate_date)"}
_THE_PERIOD = {"first_day": "CAST($first_day AS DATE)", "last_day": "CAST($last_day AS DATE)"}


@cache
def views() -> dict[str, str]:
    """Give each view's query by its qualified name, in the order of creation."""
    below, above = dict[str, str](), dict[str, str]()
    for file, select in read_folder("views").items():
        number, _, name = file.partition("_")
        (below if number < _FIRST_ABOVE_DERIVED else above)[name] = select.strip()
    return below | dict(_dataset_views()) | above | derived_views()


def names_beneath(sql: str) -> set[str]:
    """List the qualified names in a query, and in the views beneath it. Every table that it reads is among them."""
    names = set(re.findall(r"\w+\.\w+", sql.lower()))
    return names.union(*map(_beneath_view, names & views().keys()))


@cache
def _beneath_view(name: str) -> set[str]:
    return names_beneath(views()[name])


def _dataset_views() -> Iterator[tuple[str, str]]:
    for dataset in DATASETS.values():
        live = f"market_raw.live_{dataset.name}"
        yield live, query("layers.live", dataset=dataset.name)
        yield f"market_raw.served_{dataset.name}", served(dataset, live)
        if dataset.kind == "curve":
            yield dataset.view, query("layers.curves", dataset=dataset.name, curve=", ".join(dataset.curve))
    yield "market_raw.served_fx_candidates", served(FX_SPOT, "market_raw.fx_candidates")
    dates = " UNION ALL ".join(query("layers.dates", dataset=name) for name in DATASETS)
    yield "market.v_gaps", query("layers.gaps", dates=dates)


@dataclass(frozen=True)
class FxScope:
    """A scope says which values a query takes. With none, it covers NZD and AUD on every date."""

    has_dates: bool = False
    """The query takes `$first_day` and `$last_day`."""
    has_pair: bool = False
    """The query takes `$base` and `$quote`."""
    has_provider: bool = False
    """The query takes `$provider_id`."""
    has_published: bool = False
    """It also covers every other pair that is published."""
    is_of_a_frame: bool = False
    """It reads its closing quotes from a table `closes`, and covers the pairs and dates of a table `asked`."""


def served(dataset: Dataset, rows: str) -> str:
    """Keep the rows whose provider may be served, each with its `provider_rank`."""
    fields = ", ".join(dataset.subject_fields)
    series = f"LEAST({fields}) || '/' || GREATEST({fields})" if dataset.is_of_pairs else fields
    return query("layers.served", dataset=dataset.name, rows=rows, series=series)


def fx_chosen(scope: FxScope, *, on_publication_days: bool = False) -> str:
    """Choose each pair's provider and legs for each calendar date. Every answer about a date starts from this."""
    offers = _on_publication_days(_fx_offers(scope)) if on_publication_days else _fx_offers(scope)
    return query("history.chosen", offers=offers, digits=query("history.digits"))


def fx_daily(scope: FxScope, *, on_publication_days: bool = False) -> str:
    return query("history.daily", divided=_divided(fx_chosen(scope, on_publication_days=on_publication_days)))


def fx_day_closes(scope: FxScope) -> str:
    among = [_IN_DATES] * scope.has_dates
    among += [query("history.bears_on_pair", when=among[0] if among else "TRUE")] * scope.has_pair
    quotes = query("history.quotes_before_close", among=" AND ".join(among) or "TRUE")
    is_wide = scope.has_dates and not scope.has_pair
    is_possible = query("history.is_of_a_closing_time", quotes=quotes) if is_wide else "TRUE"
    return query("history.day_closes", quotes=quotes, is_possible=is_possible)


def fx_by_provider(*, has_pair: bool = True) -> str:
    """Give every provider's rate on each of its dates in a range, whether or not it may be served."""
    return query("history.by_provider", offers=_divided(_fx_routes(FxScope(has_dates=True, has_pair=has_pair))))


def fx_periods(scope: FxScope) -> str:
    """Work out the one period that the scope's dates bound or, if it has none, every month."""
    sums = query(
        "history.period_sums",
        weekday=query("history.weekday"),
        offers=_divided(_on_publication_days(_fx_offers(scope))),
        **(_THE_PERIOD if scope.has_dates else _A_MONTH),
    )
    return query("history.periods", averages=_divided(sums))


def fx_periods_as_closed(scope: FxScope) -> str:
    is_month = "first_day = DATE_TRUNC('month', last_day)"
    which = ["first_day = $first_day AND last_day = $last_day" if scope.has_dates else is_month]
    which += [_IS_THE_PAIR] if scope.has_pair else []
    return query("history.as_closed", live=fx_periods(scope), which=" AND ".join(which))


def grid(dataset: Dataset, narrowed_by: str | None = None) -> str:
    """Give each curve a rate for every month between its points. `narrowed_by` names a query that picks the curves."""
    name = dataset.series[0]
    if dataset is SWAP_CURVE:
        points = query("grids.swap_points")
    else:
        points = query("grids.plain_points", name=name, view=dataset.view, source=_POINT_NAMES[dataset.name])
    points = query(narrowed_by, points=points, name=name) if narrowed_by else points
    steps = query("grids.steps", points=points, name=name, digits=query("history.digits"))
    return query("grids.grid", name=name, divided=_divided(steps))


def derived_views() -> dict[str, str]:
    return {
        "market.v_fx_daily": fx_daily(FxScope()),
        "market.v_fx_closes": query("history.closes"),
        "market.v_fx_monthly": query("history.monthly", as_closed=fx_periods_as_closed(FxScope())),
        **{view: grid(DATASETS[dataset]) for dataset, view in GRID_VIEWS.items()},
        NEWEST_SWAP_GRID: grid(SWAP_CURVE, "grids.newest_points"),
    }


def _fx_offers(scope: FxScope) -> str:
    """Give each provider's rates on each date, with its rank."""
    rates = f"({_fx_routes(scope)})"
    return query("history.of_provider", rows=rates) if scope.has_provider else served(FX_SPOT, rates)


def _fx_routes(scope: FxScope) -> str:
    if scope.is_of_a_frame:
        parts = {"starts": query("history.from_asked"), "direct": "starts WHERE quote_currency = target"}
        parts |= {"day_closes": "SELECT * FROM closes", "onward": "two.quote_currency = one.target", "turned": "FALSE"}
    else:
        homes = "$base" if scope.has_pair else _HOMES
        parts = {"starts": query("history.from_homes", homes=homes), "day_closes": fx_day_closes(scope)}
        published = f" OR (power = 1 AND quote_currency NOT IN ({homes}))" * scope.has_published
        parts["direct"] = f"legs WHERE base_currency IN ({homes}){published}"
        parts["onward"] = "two.quote_currency <> one.base_currency"
        parts["turned"] = f"base_currency IN ({homes}) AND quote_currency NOT IN ({homes})"
    return query("history.routes", wanted=_IS_THE_PAIR if scope.has_pair else "TRUE", **parts)


def _on_publication_days(offers: str) -> str:
    return query("history.on_publication_days", offers=offers, weekday=query("history.weekday"))


def _divided(rows: str) -> str:
    return query("layers.divided", rows=rows)
