"""Applies the outer band: holds each new rate that is past its limit from the accepted rate nearest to it in time.

A series is cut into stretches wherever it jumps or pauses. Judging starts from the stretch that is surest, and goes
forwards and then backwards. Each stretch that passes becomes the accepted rate for the next, and a doubted one never
does. Only the ends of a stretch need judging, which is what keeps a long history quick to load.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import pairwise, takewhile

import polars as pl

from brp.checks.screen import A_YEAR, Cause, Doubt, Screen, Series, jump, point_of
from brp.checks.sizes import size_objection
from brp.datasets.dataset import Limit, Point, weekdays_between

_A_MONTH = timedelta(days=31)
_LONGEST_SPIKE = 5
_REAL_SPIKES, _ROUGH_SPIKES, _RATES_AROUND = 3, 10, 10
"""A market goes out and back by up to three times the limit, or ten times its mean move in ten days on each side."""
_LONGEST_GAP = {"instant": timedelta(days=7), "day": timedelta(days=7), "quarter": timedelta(days=100)}
_NEARLY, _NEARLY_TENFOLD = 0.999, 7.9
"""Floats only propose the cuts, a little too eagerly. Every verdict is reached on decimals."""


def jumps(screen: Screen) -> Iterator[Doubt]:
    """Doubt the corrections that are far from what they replace, and the new rates far from their neighbours."""
    dataset = screen.dataset
    for row in screen.rows.drop_nulls("replaces").iter_rows(named=True):
        new = point_of(dataset, row, screen.provider_id)
        old = new._replace(value=row["replaces"])
        if (limit := screen.limit(tuple(row[name] for name in dataset.series_key))) and limit.is_far(new, old):
            yield jump([new], old, limit)
    columns = [*dataset.series_key, dataset.values[0], "fixing_at", "rate_date", "valid_at", "row"]
    new_rows = screen.rows.filter(pl.col("replaces").is_null()).select(columns)
    for series, rows in new_rows.partition_by(dataset.series_key, as_dict=True, include_key=False).items():
        if limit := screen.limit(series):
            yield from _Stretches(screen, series, limit, rows.sort("valid_at") if rows.height > 1 else rows).doubts()


@dataclass(frozen=True)
class _Comparison:
    """A comparison puts an accepted rate beside the new rate at a position in its series."""

    position: int
    accepted: Point
    is_own: bool = True
    heading: int = 0
    """If the accepted rate is in this file, this is 1 when it comes before the position and -1 when it comes after."""


class _Stretches:
    """This judges one series, whose stretches are ranges of positions among its rows."""

    def __init__(self, screen: Screen, series: Series, limit: Limit, rows: pl.DataFrame) -> None:
        self._screen, self._series, self._limit, self._rows = screen, series, limit, rows
        self._point = cache(
            lambda position: point_of(screen.dataset, rows.row(position, named=True), screen.provider_id)
        )
        self._stretches = [range(*ends) for ends in pairwise([0, *self._cuts(), rows.height])]
        self._stored = {stretch: self._stored_near(stretch) for stretch in self._stretches}
        self._doubted = list(screen.doubted.get(series, ()))

    def doubts(self) -> Iterator[Doubt]:
        near = [stretch for stretch, found in self._stored.items() if any(map(self._is_within_a_month, found))]
        wrong = {} if self._stretches[-1] in near else self._of_the_wrong_size(near)
        yield from wrong.values()
        waiting = [stretch for stretch in self._stretches if stretch not in wrong]
        if not waiting:
            return
        start = waiting.index(min(near, key=self._distance_of) if near else self._first_lasting(waiting))
        accepted = list[Point]()
        for heading, stretches in ((1, waiting[start:]), (-1, waiting[:start][::-1])):
            accepted = accepted[:1]
            for stretch in stretches:
                in_file = [_Comparison(stretch[::heading][0], each, heading=heading) for each in accepted[-1:]]
                doubted, doubt = self._judge(stretch, [*in_file, *self._stored[stretch]])
                yield from filter(None, [doubt])
                kept = [each for each in stretch if each not in doubted] if doubted else stretch
                accepted += [self._point(kept[end]) for end in (0, -1)[::heading]] if kept else []

    def _cuts(self) -> list[int]:
        if self._rows.height == 1:
            return []
        value, size = pl.nth(0).cast(pl.Float64), float(self._limit.one_step) * _NEARLY
        ratio = value / value.shift()
        if self._limit.is_relative:
            has_jumped = (ratio - 1).abs() > min(size, 0.5)
        else:
            has_slipped = ~ratio.abs().is_between(1 / _NEARLY_TENFOLD, _NEARLY_TENFOLD) & (value.diff() != 0)
            has_jumped = (value.diff().abs() > size) | has_slipped
        has_paused = pl.col("valid_at").diff() > _LONGEST_GAP[self._screen.dataset.period]
        return self._rows.select(pl.arg_where(has_jumped | has_paused)).to_series().to_list()

    def _stored_near(self, stretch: range) -> list[_Comparison]:
        """Pair the stored rates around a stretch's ends with its rates that are nearest to them.

        History is not judged by what came over a year after it, unless it is an index.
        """
        found = []
        for find, is_own in ((self._screen.own_rates, True), (self._screen.other_rates, False)):
            ends = {self._point(stretch[0]).at, self._point(stretch[-1]).at}
            for stored in sorted({each.point for at in ends for each in find(self._series, at)}):
                after = stretch[0] + bisect_left(stretch, stored.at, key=lambda each: self._point(each).at)
                position = min(
                    (each for each in (after - 1, after) if each in stretch),
                    key=lambda each: abs(self._point(each).at - stored.at),
                )
                if self._limit.is_quarterly or stored.at - self._point(position).at <= A_YEAR:
                    found.append(_Comparison(position, stored, is_own))
        return found

    def _is_within_a_month(self, comparison: _Comparison) -> bool:
        return self._limit.is_quarterly or abs(self._point(comparison.position).at - comparison.accepted.at) <= _A_MONTH

    def _distance(self, comparison: _Comparison) -> tuple[int, bool]:
        """Rank a comparison by its steps. Of two that are equally near, the provider's own rate counts."""
        return self._limit.steps(self._point(comparison.position).at, comparison.accepted.at), not comparison.is_own

    def _distance_of(self, stretch: range) -> tuple[int, bool]:
        return min(map(self._distance, self._stored[stretch]))

    def _of_the_wrong_size(self, near: list[range]) -> dict[range, Doubt]:
        """Judge by their sizes the stretches that come after the last one with a stored rate `near` it."""
        wrong = {}
        for stretch in self._stretches[self._stretches.index(near[-1]) + 1 if near else 0 :]:
            if because := size_objection(self._screen, self._series, self._limit, self._point(stretch[-1])):
                wrong[stretch] = Doubt(Cause.RANGE, self._rows["row"][stretch.start : stretch.stop].to_list(), because)
        return wrong

    def _first_lasting(self, stretches: list[range]) -> range:
        """With no accepted rate to go by, pick the earliest level that lasts, or else the longest.

        A level lasts if it is longer than any spike, or if it has two rates and is of the longest level's size.
        """
        lengths, start = {stretches[0]: len(stretches[0])}, stretches[0]
        for before, stretch in pairwise(stretches):
            start = stretch if self._limit.is_far(self._point(stretch[0]), self._point(before[-1])) else start
            lengths[start] = lengths.get(start, 0) + len(stretch)
        longest = max(lengths, key=lengths.__getitem__)
        for start, length in lengths.items():
            is_alike = not self._limit.looks_like_a_slip(self._point(start[-1]), self._point(longest[0]))
            if length > (1 if is_alike else _LONGEST_SPIKE):
                return start
        return longest

    def _judge(self, stretch: range, comparisons: list[_Comparison]) -> tuple[range, Doubt | None]:
        """Compare a stretch with the nearest accepted rates, and give the positions that are in doubt."""
        distance = min(map(self._distance, comparisons), default=None)
        nearest = [each for each in comparisons if self._distance(each) == distance]
        if not nearest or any(not self._is_far(each) or self._is_market_history(stretch, each) for each in nearest):
            return range(0), None
        failed = nearest[0]
        new, accepted, steps = self._point(failed.position), failed.accepted, self._steps(failed)
        # Another provider that differs by no slip casts no doubt on the days before its own.
        reaches_back = failed.is_own or self._limit.looks_like_a_slip(new, accepted)

        def is_in_doubt(position: int) -> bool:
            point = self._point(position)
            is_in_time = reaches_back or point.at >= accepted.at or not weekdays_between(point.at, accepted.at)
            return is_in_time and self._limit.is_far(point, accepted, steps)

        earlier, later = range(failed.position - 1, stretch.start - 1, -1), range(failed.position + 1, stretch.stop)
        before, after = (len(list(takewhile(is_in_doubt, side))) for side in (earlier, later))
        doubted = range(failed.position - before, failed.position + after + 1)
        self._doubted += [self._point(doubted[0]), self._point(doubted[-1])]
        return doubted, jump([self._point(each) for each in doubted], accepted, self._limit, steps)

    def _is_far(self, comparison: _Comparison) -> bool:
        return self._limit.is_far(self._point(comparison.position), comparison.accepted, self._steps(comparison))

    def _steps(self, comparison: _Comparison) -> int:
        """Count the steps by which the limit widens. It stops widening for a feed that stays at a doubted level."""
        new, accepted = self._point(comparison.position), comparison.accepted
        first, last = sorted((new.at, accepted.at))
        between = sorted((each for each in self._doubted if first < each.at < last), reverse=new.at < accepted.at)
        stays = between and abs(new.value - between[-1].value) < abs(new.value - accepted.value)
        return self._limit.steps(between[0].at if stays else new.at, accepted.at)

    def _is_market_history(self, stretch: range, comparison: _Comparison) -> bool:
        """Say whether a jump within the file is an old move of the market, such as the Swiss franc's in 2015."""
        new, accepted, limit = self._point(comparison.position), comparison.accepted, self._limit
        if not (comparison.heading and self._screen.is_history(max(new.at, accepted.at))):
            return False
        if limit.looks_like_a_slip(new, accepted) or self._is_spike(stretch, comparison):
            return False
        same_day = [each for each in self._stored[stretch] if self._distance(each) == (1, True)]
        # In a turbulent market, fixings that are hours apart can differ by more than the limit.
        leeway = limit if self._screen.is_typed else limit.times(2)
        return not same_day or any(not leeway.is_far(self._point(each.position), each.accepted) for each in same_day)

    def _is_spike(self, stretch: range, comparison: _Comparison) -> bool:
        """Say whether a stretch goes out and back as no market does, or is a lone typed rate at the file's end."""
        new, accepted, limit = self._point(comparison.position), comparison.accepted, self._limit
        beyond = stretch.stop if comparison.heading > 0 else stretch.start - 1
        if not 0 <= beyond < self._rows.height:
            return self._screen.is_typed and len(stretch) == 1
        if len(stretch) > _LONGEST_SPIKE or limit.is_far(self._point(beyond), accepted, 1):
            return False
        sides = (
            range(max(0, stretch.start - _RATES_AROUND), stretch.start),
            range(stretch.stop, min(self._rows.height, stretch.stop + _RATES_AROUND)),
        )
        moves = [
            abs(limit.move(self._point(one).value, self._point(two).value))
            for side in sides
            for one, two in pairwise(side)
        ]
        is_rough = abs(limit.move(new.value, accepted.value)) * len(moves) < _ROUGH_SPIKES * sum(moves)
        return self._screen.is_typed or (limit.times(_REAL_SPIKES).is_far(new, accepted) and not is_rough)
