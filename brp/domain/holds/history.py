"""Looks up one provider's rates near a time. For FX, a rate may be an inverse or a cross of what it published."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property

import polars as pl

from brp.domain.datasets.dataset import Dataset
from brp.domain.fx.crosses import ONE_FIXING
from brp.domain.holds.limits import Point
from brp.domain.rows import Row

Series = tuple[str, ...]


@dataclass(frozen=True)
class Sighting:
    """A rate, with the one row or the two legs that it comes from."""

    point: Point
    legs: list[Row]


class History:
    def __init__(self, dataset: Dataset, rows: pl.DataFrame) -> None:
        """`rows` has the dataset's series key, its values and `valid_at`. Any other column comes back in the legs."""
        self.dataset = dataset
        self.rows = rows

    def around(self, series: Series, at: datetime) -> list[Sighting]:
        """Find the series' last rate up to a time and its first one after it, by whichever route is nearest."""
        found = list(self._pair_around(series, at) if self.dataset.kind == "spot" else self._around(series, at))
        before = [each for each in found if each.point.at <= at]
        after = [each for each in found if each.point.at > at]
        sides = (side for side in (before, after) if side)
        return [min(side, key=lambda each: (abs(each.point.at - at), len(each.legs))) for side in sides]

    def nearest(self, series: Series, at: datetime) -> Sighting | None:
        return min(self.around(series, at), key=lambda each: abs(each.point.at - at), default=None)

    def _around(self, series: Series, at: datetime) -> Iterator[Sighting]:
        if positions := self._positions.get(series):
            after = bisect_right(self._times, round(at.timestamp() * 10**6), positions.start, positions.stop)
            for row in (self._sorted.row(each, named=True) for each in (after - 1, after) if each in positions):
                yield Sighting(Point(row["valid_at"], row[self.dataset.values[0]]), [row])

    def _pair_around(self, pair: Series, at: datetime) -> Iterator[Sighting]:
        base, quote = pair
        yield from self._either_way(base, quote, at)
        for common in sorted(self._quoted_with[base] & self._quoted_with[quote]):
            # Either leg may be the one that is published less often.
            firsts, seconds = (base, common), (common, quote)
            for one_leg, other_leg in ((firsts, seconds), (seconds, firsts)):
                for one in self._either_way(*one_leg, at):
                    for other in self._either_way(*other_leg, one.point.at):
                        if abs(one.point.at - other.point.at) <= ONE_FIXING:
                            cross = Point(min(one.point.at, other.point.at), one.point.value * other.point.value)
                            yield Sighting(cross, one.legs + other.legs)

    def _either_way(self, base: str, quote: str, at: datetime) -> Iterator[Sighting]:
        yield from self._around((base, quote), at)
        for each in self._around((quote, base), at):
            yield Sighting(Point(each.point.at, Decimal(1) / each.point.value), each.legs)

    @cached_property
    def _sorted(self) -> pl.DataFrame:
        return self.rows.sort(*self.dataset.series_key, "valid_at", maintain_order=True)

    @cached_property
    def _times(self) -> list[int]:
        return self._sorted["valid_at"].dt.epoch("us").to_list()

    @cached_property
    def _positions(self) -> dict[Series, range]:
        spans = self._sorted.with_row_index("position").group_by(self.dataset.series_key)
        rows = spans.agg(pl.min("position"), pl.len()).rows()
        return {tuple(series): range(start, start + count) for *series, start, count in rows}

    @cached_property
    def _quoted_with(self) -> dict[str, set[str]]:
        others: dict[str, set[str]] = defaultdict(set)
        for base, quote in self._positions:
            others[base].add(quote)
            others[quote].add(base)
        return others


def by_provider(dataset: Dataset, rows: pl.DataFrame) -> dict[str, History]:
    parts = rows.partition_by("provider_id", as_dict=True)
    return {str(provider_id): History(dataset, part) for (provider_id,), part in parts.items()}
