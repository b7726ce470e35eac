"""Cuts a load's rates into stretches, within which each rate follows on from the one before.

Only the ends of a stretch need judging, which is what keeps a long history quick to load. Floats here only propose
the cuts, a little too eagerly. Every verdict is reached on decimals.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import pairwise

import polars as pl

from brp.domain.datasets.dataset import Dataset
from brp.domain.holds.history import Series
from brp.domain.holds.limits import Limit, Point

_LONGEST_GAP = {"instant": timedelta(days=7), "day": timedelta(days=7), "quarter": timedelta(days=100)}
_NEARLY = 0.999
_NEARLY_TENFOLD = 7.9


@dataclass(frozen=True)
class Stretch:
    first: Point
    last: Point
    length: int
    read_points: Callable[[], list[Point]]

    @cached_property
    def points(self) -> list[Point]:
        return self.read_points()

    @classmethod
    def of(cls, points: list[Point]) -> "Stretch":
        return cls(points[0], points[-1], len(points), lambda: points)


def stretches_by_series(
    dataset: Dataset, rows: pl.DataFrame, limit_of: Callable[[Series], Limit | None]
) -> Iterator[tuple[Series, Limit, list[Stretch]]]:
    """Give each series that has a limit, with its stretches in order of time. `rows` are numbered in `row`."""
    parts = rows.select(*dataset.series_key, "valid_at", dataset.values[0], "row").partition_by(
        dataset.series_key, as_dict=True, include_key=False
    )
    for series, part in parts.items():
        if limit := limit_of(series):
            points = part.sort("valid_at")
            starts = [0, *_cuts(points, limit, _LONGEST_GAP[dataset.period]), points.height]
            yield series, limit, [_stretch(points[start:end]) for start, end in pairwise(starts)]


def _cuts(points: pl.DataFrame, limit: Limit, longest_gap: timedelta) -> list[int]:
    if points.height == 1:
        return []
    value, size = pl.nth(1).cast(pl.Float64), float(limit.one_step) * _NEARLY
    ratio = value / value.shift()
    if limit.is_relative:
        has_jumped = (ratio - 1).abs() > min(size, 0.5)
    else:
        has_jumped = (value.diff().abs() > size) | ~ratio.abs().is_between(1 / _NEARLY_TENFOLD, _NEARLY_TENFOLD)
        has_jumped &= value.diff() != 0
    is_cut = has_jumped | (pl.col("valid_at").diff() > longest_gap)
    return points.select(pl.arg_where(is_cut)).to_series().to_list()


def _stretch(points: pl.DataFrame) -> Stretch:
    return Stretch(
        first=Point(*points.row(0)),
        last=Point(*points.row(-1)),
        length=points.height,
        read_points=lambda: [Point(*row) for row in points.rows()],
    )
