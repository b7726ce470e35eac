"""Judges each new rate by the version that it replaces, by the accepted rates nearest in time, or by a range.

Acceptance spreads outwards. The stretch that lies closest to an accepted rate is judged first, and if it passes it
becomes the accepted rate for the stretches beside it. A doubted rate never vouches for another.

Only the ends of a stretch need judging, which is what keeps a long history quick to load. Floats here only propose
the cuts, a little too eagerly. Every verdict is reached on decimals.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial
from heapq import heappop, heappush
from itertools import pairwise

import polars as pl

from brp.checks.limits import CURRENT_FOR, fx_objection, range_for, unit_objection
from brp.checks.screen import Cause, Doubt, History, Screen, Series, jump
from brp.core.vocabulary import PIP_SIZES
from brp.datasets.dataset import Dataset, Limit, Point

A_YEAR = timedelta(days=366)
_A_MONTH = timedelta(days=31)
RECENT = timedelta(days=14)
_LONGEST_SPIKE = 5
_REAL_SPIKES = 3
"""Markets have gone out and back by nearly this many times the limit, as NZD/JPY did in October 2008."""

_LONGEST_GAP = {"instant": timedelta(days=7), "day": timedelta(days=7), "quarter": timedelta(days=100)}
_NEARLY = 0.999
_NEARLY_TENFOLD = 7.9


def _none(at: object) -> list[Point]:
    return []


@dataclass(frozen=True)
class Evidence:
    """What is known of the series."""

    now: datetime
    own: Callable[[datetime], list[Point]] = _none
    """Finds the provider's accepted rates on either side of a time."""
    others: Callable[[datetime], list[Point]] = _none
    """Finds the same for each other provider that may be served."""
    doubted: Sequence[Point] = ()
    """The provider's rates that are held or were dismissed."""
    out_of_range: Callable[[Point], str | None] = lambda point: None
    is_typed: bool = False
    """The file is a person's own table, in which a spike is more likely a typing slip than a market."""


@dataclass(frozen=True)
class _Comparison:
    """One end of a stretch, and an accepted rate to compare it with."""

    end: Point
    accepted: Point
    is_own: bool = True
    heading: int = 0
    """If the accepted rate is in this file: 1 if it lies before the stretch, and -1 if it lies after."""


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


def judge(stretches: list[Stretch], evidence: Evidence, limit: Limit) -> list[Doubt]:
    return _Judge(stretches, evidence, limit).doubts()


class _Judge:
    def __init__(self, stretches: list[Stretch], evidence: Evidence, limit: Limit) -> None:
        self._stretches, self._evidence, self._limit = stretches, evidence, limit
        self._comparisons: list[list[_Comparison]] = [[] for _ in stretches]
        self._nearest_first: list[tuple[tuple[int, bool], int]] = []
        self._is_accepted: dict[int, bool] = {}
        self._doubted = sorted(evidence.doubted)
        self._doubts: list[Doubt] = []

    def doubts(self) -> list[Doubt]:
        for position in range(len(self._stretches)):
            self._find_stored_rates(position)
        if not self._has_recent_comparison():
            self._doubt_newest_while_out_of_range()
        while len(self._is_accepted) < len(self._stretches):
            if not self._nearest_first:
                self._start_afresh()
            elif (position := heappop(self._nearest_first)[1]) not in self._is_accepted:
                self._compare(position)
        return self._doubts

    def _find_stored_rates(self, position: int) -> None:
        stretch = self._stretches[position]
        ends = {stretch.first, stretch.last}
        for find, is_own in ((self._evidence.own, True), (self._evidence.others, False)):
            for accepted in sorted({point for end in ends for point in find(end.at)}):
                nearer_end = min(ends, key=lambda end: abs(end.at - accepted.at))
                self._add(position, _Comparison(nearer_end, accepted, is_own))

    def _add(self, position: int, comparison: _Comparison) -> None:
        """Queue a comparison. Old history is not judged by what came over a year after it, unless it is an index."""
        if self._limit.is_quarterly or comparison.accepted.at - comparison.end.at <= A_YEAR:
            self._comparisons[position].append(comparison)
            heappush(self._nearest_first, (self._distance(comparison), position))

    def _distance(self, comparison: _Comparison) -> tuple[int, bool]:
        """Rank a comparison by its steps. Of two that are equally near, the provider's own rate counts."""
        return self._limit.steps(comparison.end.at, comparison.accepted.at), not comparison.is_own

    def _has_recent_comparison(self) -> bool:
        """Say whether a stored rate lies within a month of the newest stretch, or of any that is current."""
        current = (each for some in self._comparisons for each in some if self._is_current(each.end))
        return any(abs(each.end.at - each.accepted.at) <= _A_MONTH for each in (*current, *self._comparisons[-1]))

    def _is_current(self, point: Point) -> bool:
        return self._evidence.now - point.at <= CURRENT_FOR

    def _doubt_newest_while_out_of_range(self) -> None:
        for position in reversed(range(len(self._stretches))):
            if not self._doubt_if_out_of_range(position):
                return

    def _doubt_if_out_of_range(self, position: int) -> bool:
        stretch = self._stretches[position]
        if because := self._evidence.out_of_range(stretch.last):
            self._is_accepted[position] = False
            self._note(Doubt(Cause.RANGE, [point.row for point in stretch.points], because), stretch.points)
        return bool(because)

    def _start_afresh(self) -> None:
        """With no accepted rate to go by, accept the earliest level that is in range and that lasts."""
        waiting = [position for position in range(len(self._stretches)) if position not in self._is_accepted]
        for lasting_only in (True, False):
            for position in waiting:
                stretch = self._stretches[position]
                if (self._lasts(position) or not lasting_only) and not self._evidence.out_of_range(stretch.last):
                    self._accept(position, stretch.first, stretch.last)
                    return
        for position in waiting:
            self._doubt_if_out_of_range(position)

    def _lasts(self, position: int) -> bool:
        stretch, following = self._stretches[position], self._stretches[position + 1 : position + 2]
        return stretch.length > 1 or any(not self._limit.is_far(each.first, stretch.last) for each in following)

    def _compare(self, position: int) -> None:
        stretch, comparisons = self._stretches[position], self._comparisons[position]
        distance = min(map(self._distance, comparisons))
        nearest = [each for each in comparisons if self._distance(each) == distance]
        if any(self._passes(each) or self._is_market_history(position, each) for each in nearest):
            self._accept(position, stretch.first, stretch.last)
            return
        failed = nearest[0]
        far, returned = self._split_where_it_returns(stretch, failed)
        self._note(jump(far, failed.accepted, self._limit), far)
        if returned:
            self._accept(position, min(returned), max(returned))
            return
        self._is_accepted[position] = False
        for each in comparisons:
            if each.heading:
                self._offer(position, each.heading, each.accepted)

    def _passes(self, comparison: _Comparison) -> bool:
        return not self._limit.is_far(comparison.end, comparison.accepted, self._steps_allowed(comparison))

    def _steps_allowed(self, comparison: _Comparison) -> int:
        """Count the steps by which the limit widens. It stops widening for a feed that stays at a doubted level."""
        end, accepted = comparison.end, comparison.accepted
        first, last = sorted((end.at, accepted.at))
        start = bisect_right(self._doubted, first, key=lambda point: point.at)
        stop = bisect_left(self._doubted, last, key=lambda point: point.at)
        if start < stop:
            first_doubted, last_doubted = self._doubted[start], self._doubted[stop - 1]
            if end.at < accepted.at:
                first_doubted, last_doubted = last_doubted, first_doubted
            if abs(end.value - last_doubted.value) < abs(end.value - accepted.value):
                return self._limit.steps(first_doubted.at, accepted.at)
        return self._limit.steps(end.at, accepted.at)

    def _is_market_history(self, position: int, comparison: _Comparison) -> bool:
        """Say whether a jump within the file is an old move of the market, such as the Swiss franc's in 2015."""
        end, accepted, limit = comparison.end, comparison.accepted, self._limit
        if not comparison.heading or self._evidence.now - max(end.at, accepted.at) <= RECENT:
            return False
        if limit.looks_like_a_slip(end, accepted) or self._is_spike(position, comparison):
            return False
        same_day = [each for each in self._comparisons[position] if self._distance(each) == (1, True)]
        # In a turbulent market, fixings that are hours apart can differ by more than the limit.
        leeway = limit if self._evidence.is_typed else limit.times(2)
        return not same_day or any(not leeway.is_far(each.end, each.accepted) for each in same_day)

    def _is_spike(self, position: int, comparison: _Comparison) -> bool:
        """Say whether a stretch goes out and comes straight back, or is a lone typed rate at the file's end."""
        stretch, beyond = self._stretches[position], position + comparison.heading
        if not 0 <= beyond < len(self._stretches):
            return self._evidence.is_typed and stretch.length == 1
        following = self._stretches[beyond].first if comparison.heading > 0 else self._stretches[beyond].last
        comes_back = stretch.length <= _LONGEST_SPIKE and not self._limit.is_far(following, comparison.accepted)
        is_large = self._limit.times(_REAL_SPIKES).is_far(comparison.end, comparison.accepted)
        return comes_back and (self._evidence.is_typed or is_large)

    def _split_where_it_returns(self, stretch: Stretch, failed: _Comparison) -> tuple[list[Point], list[Point]]:
        """Split a stretch into its doubted rates and those from where it comes back within the limit."""
        points = stretch.points if failed.end == stretch.first else stretch.points[::-1]
        steps = self._steps_allowed(failed)
        for count, point in enumerate(points if failed.is_own else ()):
            if not self._limit.is_far(point, failed.accepted, steps):
                return points[:count], points[count:]
        return points, []

    def _accept(self, position: int, first: Point, last: Point) -> None:
        self._is_accepted[position] = True
        self._offer(position, 1, last)
        self._offer(position, -1, first)

    def _offer(self, position: int, heading: int, accepted: Point) -> None:
        """Give an accepted rate to the next stretch in one direction that is still to be judged."""
        position += heading
        while self._is_accepted.get(position) is False:
            position += heading
        if 0 <= position < len(self._stretches) and position not in self._is_accepted:
            stretch = self._stretches[position]
            self._add(position, _Comparison(stretch.first if heading > 0 else stretch.last, accepted, heading=heading))

    def _note(self, doubt: Doubt, points: list[Point]) -> None:
        self._doubts.append(doubt)
        for point in {points[0], points[-1]}:
            insort(self._doubted, point)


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


def far_corrections(screen: Screen) -> Iterator[Doubt]:
    """Doubt each correction that is more than one step's limit from the version that it replaces."""
    dataset = screen.dataset
    columns = [*dataset.series_key, "valid_at", dataset.values[0], "row", "replaces"]
    for *series, at, value, row, replaced in screen.rows.drop_nulls("replaces").select(columns).iter_rows():
        new, old = Point(at, value, row), Point(at, replaced)
        if (limit := screen.limit(tuple(series))) and limit.is_far(new, old):
            yield jump([new], old, limit)


def far_rates(screen: Screen, is_typed: bool) -> Iterator[Doubt]:
    """Doubt the new rates that are far from their accepted neighbours or, having none, are out of range."""
    new, in_file = screen.rows.filter(pl.col("replaces").is_null()), History(screen.dataset, screen.rows)
    for series, limit, stretches in stretches_by_series(screen.dataset, new, screen.limit):
        evidence = Evidence(
            now=screen.now,
            own=partial(_own_points, screen, series),
            others=partial(_other_points, screen, series),
            doubted=screen.doubted.get(series, ()),
            out_of_range=partial(_range_objection, screen, in_file, series, limit),
            is_typed=is_typed,
        )
        yield from judge(stretches, evidence, limit)


def _own_points(screen: Screen, series: Series, at: datetime) -> list[Point]:
    return [sighting.point for sighting in screen.own_rates(series, at)]


def _other_points(screen: Screen, series: Series, at: datetime) -> list[Point]:
    return [sighting.point for sighting in screen.other_rates(series, at)]


def _range_objection(screen: Screen, in_file: History, series: Series, limit: Limit, point: Point) -> str | None:
    dataset, is_current = screen.dataset, screen.now - point.at <= CURRENT_FOR
    if dataset.kind == "spot":
        return fx_objection(series, point.value, is_current, screen.tolerances.ranges)
    bounds, is_default = range_for(dataset, series, screen.tolerances.ranges)
    if not (bounds and is_current):
        return None
    if limit.points_per_cent:
        is_main_pair = all(currency in PIP_SIZES for currency in series[:2])
        carry = point.value / limit.points_per_cent
        because = bounds.objection(carry) if is_main_pair or not is_default else None
        return because and f"comes to {carry:,.1f} per cent a year, which {because}"
    if (because := bounds.objection(point.value)) or not is_default or not dataset.tenors:
        return because
    histories = [in_file, *screen.accepted.values()]
    other_tenors = [(series[0], tenor) for tenor in set(dataset.tenors) - {series[1]}]
    found = (history.nearest(other, point.at) for history in histories for other in other_tenors)
    nearby = [each.point.value for each in found if each and limit.steps(each.point.at, point.at) <= 20]
    return unit_objection(point, nearby, limit)
