"""Every view of the warehouse: those with a file, those that derive from the datasets, and those worked out."""

import re
from collections.abc import Iterator
from functools import cache

from brp.adapters.warehouse.statements import query, read_folder
from brp.adapters.warehouse.worked_out import served, worked_out_views
from brp.domain.datasets.catalogue import DATASETS, FX_SPOT

_FIRST_ABOVE_DERIVED = "10"
"""A view whose file has this number or a higher one is created after the derived views, and may read them."""


@cache
def views() -> dict[str, str]:
    """Give each view's query by its qualified name, in the order of creation."""
    below, above = dict[str, str](), dict[str, str]()
    for file, select in read_folder("views").items():
        number, _, name = file.partition("_")
        (below if number < _FIRST_ABOVE_DERIVED else above)[name] = select.strip()
    return below | dict(_derived()) | above | worked_out_views()


def names_beneath(sql: str) -> set[str]:
    """List the qualified names in a query, and in the views beneath it. Every table that it reads is among them."""
    names = set(re.findall(r"\w+\.\w+", sql.lower()))
    return names.union(*map(_beneath_view, names & views().keys()))


@cache
def _beneath_view(name: str) -> set[str]:
    return names_beneath(views()[name])


def _derived() -> Iterator[tuple[str, str]]:
    for dataset in DATASETS.values():
        live = f"market_raw.live_{dataset.name}"
        yield live, query("layers.live", dataset=dataset.name)
        yield f"market_raw.served_{dataset.name}", served(dataset, live)
        if dataset.kind == "curve":
            yield dataset.view, query("layers.curves", dataset=dataset.name, curve=", ".join(dataset.curve))
    yield "market_raw.served_fx_candidates", served(FX_SPOT, "market_raw.fx_candidates")
    dates = " UNION ALL ".join(query("layers.dates", dataset=name) for name in DATASETS)
    yield "market.v_gaps", query("layers.gaps", dates=dates)
