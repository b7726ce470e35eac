"""One provider's word on a series. For FX that may be an inverse or a cross of what it published."""

from collections.abc import Callable, Iterable

from domain.datasets.dataset import Dataset
from domain.fx.crosses import Market, Quote
from domain.holds.limits import Point
from domain.rows import Row

Series = tuple[str, ...]
Lookup = Callable[[Series], tuple[Point, list[Row]] | None]
"""Its newest rate, and the rows behind that."""


def series_of(dataset: Dataset, row: Row) -> Series:
    return tuple(row[field] for field in dataset.series)


def point_of(dataset: Dataset, row: Row) -> Point:
    return Point(row["valid_at"], row[dataset.values[0]], row.get("index", -1))


def lookup(dataset: Dataset, rows: Iterable[Row]) -> Lookup:
    ordered = sorted(rows, key=lambda row: row["valid_at"])
    if dataset.name != "fx_spot":
        return {series_of(dataset, row): (point_of(dataset, row), [row]) for row in ordered}.get
    market = Market(
        Quote(n, 0, row["base_currency"], row["quote_currency"], row["mid_rate"], None, None, *[row["valid_at"]] * 3)
        for n, row in enumerate(ordered)
    )

    def find(series: Series) -> tuple[Point, list[Row]] | None:
        base, quote = series
        if not (rate := market.rate((base, quote)) or market.rate((quote, base))):
            return None
        value = rate.mid_rate if rate.base_currency == base else 1 / rate.mid_rate
        legs = [ordered[n] for n in (rate.first_row_id, rate.second_row_id) if n is not None]
        return Point(rate.valid_at, value), legs

    return find
