"""Applies the inner band: holds each recent rate whose move is within its limit, but surprising.

A provider's rates are laid out with a row for each step, which is a day or five minutes, and a column for each series.
The peers of a series are the other columns: the other pairs, or the other tenors of its curve. Each new rate is
measured from the last accepted one of its column. A surprising rate is borne out if the next stays at its level.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brp.checks import measure
from brp.checks.measure import INTRADAY_MOVE, INTRADAY_STEP, LEAST_HISTORY, MOST_HISTORY, Band, Floats
from brp.checks.screen import RECENT, Cause, Doubt, Screen, Series, point_of
from brp.checks.witnesses import agrees, follows_on
from brp.core.text import Row
from brp.core.vocabulary import length_in_days
from brp.datasets.cadence import open_market_seconds
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.dataset import Limit, Point
from brp.datasets.usual_sizes import STEADY
from brp.rates.crosses import ONE_FIXING

_LEAST_FOR_STEADY_PAIRS, _LEAST_FOR_OTHER_PAIRS, _LEAST_FOR_INTEREST = 0.005, 0.015, 0.00075
"""This much of a move is always allowed. A thinly traded or managed currency stands still, and then jumps."""
_CLOSELY_WATCHED = STEADY | {"CNH", "CNY"}
_MOST_EXPLAINED_INTRADAY = 0.005
"""An intraday feed's other pairs explain no more than this, since they may all share one wrong base currency."""
_LOOK_BACK = 2 * timedelta(days=MOST_HISTORY)
"""This span has all the steps that a series' usual move is measured on, even with weekends and holidays."""
_A_PAUSE = 2
"""After more steps than this, an intraday rate is compared with what other providers are quoting at its time."""


@dataclass
class Surprises:
    doubts: list[Doubt] = field(default_factory=list)
    witnesses: dict[tuple[str, Series], int] = field(default_factory=dict)
    """For a series of an earlier hold, this gives the number of the row that stays at the held level."""


def surprises(screen: Screen, doubted: Collection[int]) -> Surprises:
    """Judge the screen's recent rows, less those that are `doubted` already."""
    dataset, found = screen.dataset, Surprises()
    since = screen.now - RECENT - _LOOK_BACK
    rows = screen.rows.filter(pl.col("valid_at") > since, ~pl.col("row").is_in(list(doubted)))
    is_recent = pl.col("valid_at") >= screen.now - RECENT
    recent = rows.filter(is_recent)
    if dataset.period == "quarter" or recent.is_empty():
        return found
    first_at: datetime = recent.select(pl.min("valid_at")).item()
    columns = [*dataset.series_key, dataset.values[0], "fixing_at", "rate_date", "valid_at"]
    older = rows.filter(~is_recent, pl.col("valid_at") > first_at - _LOOK_BACK).select(columns)
    is_releasable = (pl.col("status") == "open") & (pl.col("cause") == Cause.SURPRISE) & pl.col("is_fetched")
    held = screen.own_doubted.filter(pl.col("valid_at") > first_at - RECENT).unique(dataset.key, keep="last")
    held = held.join(rows, on=dataset.key, how="anti").select(
        *columns, "is_suspect", "hold_id", is_releasable=is_releasable
    )
    stored = screen.own_stored.select(columns)
    rates = pl.concat(
        [older, held.join(stored, on=dataset.key, how="anti"), stored, recent.select(*columns, "row")],
        how="diagonal_relaxed",
    )
    rates = pl.concat([rates, _from_other_providers(screen, rates)], how="diagonal_relaxed")
    # The rates that a load leaves as they are stay the peers of one that it corrects.
    group = [] if dataset is FX_SPOT else list(dataset.subject_fields)
    at_those_times = rates.join(recent, on=[*group, "fixing_at"], how="semi")
    for peers in at_those_times.partition_by(group) if group else [at_those_times]:
        series = peers.select(dataset.series_key).unique().rows()
        if limits := {each: limit for each in sorted(series, key=_by_tenor) if (limit := screen.limit(each))}:
            _Peers(screen, limits, rates, first_at).judge(found)
    return found


def _from_other_providers(screen: Screen, rates: pl.DataFrame) -> pl.DataFrame:
    """Give other providers' rates for the dates that a daily provider lacks, so that a newcomer is judged at once."""
    dataset, day = screen.dataset, [*screen.dataset.series_key, "rate_date"]
    others = (each for name, each in screen.accepted.items() if screen.order.allows_any_of(dataset.name, name))
    parts = [each.rows for each in others if each.provider_id != screen.provider_id and not screen.is_intraday]
    if not parts:
        return rates.clear()
    rows = pl.concat(parts).sort("valid_at").unique(day, keep="last").join(rates, on=day, how="anti")
    return rows.select(*day, dataset.values[0], "fixing_at", "valid_at", "provider_id")


def _by_tenor(series: Series) -> tuple[int, Series]:
    return length_in_days(series[-1]) if series[-1][0].isdigit() else 0, series


@dataclass(frozen=True)
class _Grid:
    """A grid has some rates by step and series. An absent rate is not a number."""

    rows: pl.DataFrame
    levels: Floats
    """The difference between two levels is a move, as `Limit.move` measures it."""
    clock: Floats
    """This counts weekdays, or five minutes of open market for an intraday feed."""
    places: Floats
    """This gives each rate's place among the rows."""

    @classmethod
    def of(cls, screen: Screen, limits: dict[Series, Limit], rates: pl.DataFrame) -> "_Grid":
        key, value = list(screen.dataset.series_key), pl.col(screen.dataset.values[0]).cast(pl.Float64)
        units = [(*each, float(limit.points_per_cent or 1) * 100) for each, limit in limits.items()]
        columns = pl.DataFrame(units, [*key, "unit"], orient="row").with_row_index("column")
        if screen.is_intraday:
            clock = open_market_seconds(pl.col("valid_at")) / INTRADAY_STEP.total_seconds()
        else:
            clock = pl.business_day_count(pl.date(1900, 1, 1), "rate_date").cast(pl.Float64)
        rows = rates.join(columns, on=key).sort("valid_at", maintain_order=True).with_columns(clock=clock)
        turn = pl.int_range(pl.len()).over("column", pl.col("clock").floor())
        rows = rows.with_columns(step=pl.col("clock").floor() * rows.height + turn).with_columns(
            step=pl.col("step").rank("dense") - 1,
            level=value.log() if screen.dataset.limit.is_relative else value / pl.col("unit"),
        )
        step, column = rows["step"].to_numpy(), rows["column"].to_numpy()
        cells = np.full((3, step.max(initial=0) + 1, len(limits)), np.nan)
        cells[:, step, column] = [rows["level"].to_numpy(), rows["clock"].to_numpy(), np.arange(rows.height)]
        return cls(rows, *cells)

    def where(self, condition: pl.Expr) -> NDArray[np.bool_]:
        return np.isin(self.places, self.rows.select(pl.arg_where(condition)).to_series().to_numpy())


class _Peers:
    """This goes through the steps of some series that are each other's peers, and judges each new rate."""

    def __init__(self, screen: Screen, limits: dict[Series, Limit], rates: pl.DataFrame, first_at: datetime) -> None:
        self._screen, self._limits, self._series = screen, limits, list(limits)
        self._grid = grid = _Grid.of(screen, limits, rates)
        self._first_at = first_at
        self._is_new, self._is_held = grid.where(pl.col("row").is_not_null()), grid.where(pl.col("is_suspect"))
        self._accepted = np.where(self._is_held, np.nan, grid.levels)
        self._least = np.array([self._least_for(each) for each in limits])
        self._in_doubt: dict[int, list[int]] = defaultdict(list)
        """For each column, this gives the steps of the doubted rates since its last accepted one."""
        self._doubts: dict[tuple[int, int], Doubt] = {}
        self._bands: dict[object, Band] = {}

    def judge(self, found: Surprises) -> None:
        anchors = np.full(len(self._series), -1)
        for step in range(len(self._accepted)):
            for column in np.flatnonzero(self._is_held[step]).tolist():
                self._in_doubt[column].append(step)
            for column in self._columns_to_judge(step, anchors):
                self._judge(step, column, anchors[column], found)
            anchors[~np.isnan(self._accepted[step])] = step
            self._in_doubt = defaultdict(list, {c: s for c, s in self._in_doubt.items() if s and s[-1] > anchors[c]})
        found.doubts += self._doubts.values()

    def _least_for(self, series: Series) -> float:
        if self._screen.dataset is not FX_SPOT:
            return _LEAST_FOR_INTEREST
        others = INTRADAY_MOVE if self._screen.is_intraday else _LEAST_FOR_OTHER_PAIRS
        return _LEAST_FOR_STEADY_PAIRS if set(series) <= _CLOSELY_WATCHED else others

    def _columns_to_judge(self, step: int, anchors: NDArray[np.int_]) -> list[int]:
        """Give the columns of a step's new rates, unless all have barely moved. That saves reading their past."""
        new = np.flatnonzero(self._is_new[step])
        moves = abs(self._accepted[step, new] - self._accepted[anchors[new], new])
        is_calm = (moves <= self._least[new] / 2).all() and (anchors[new] >= 0).all() and not self._in_doubt
        return [] if is_calm else new.tolist()

    def _judge(self, step: int, column: int, anchor: int, found: Surprises) -> None:
        """Judge one rate from the accepted one at the step `anchor`, which is -1 if there is none.

        The band widens with time, but only until the first doubted rate, so a rate cannot get in by being repeated.
        """
        earlier = self._in_doubt[column]
        until = earlier[0] if earlier else step
        doubt, unexplained = self._doubt_and_unexplained(step, column, anchor, until)
        if earlier and anchor >= 0 and self._bears_out(step, column, anchor, unexplained):
            for each in self._run_at_the_last_level(column):
                self._accepted[each, column] = self._grid.levels[each, column]
                self._doubts.pop((each, column), None)
                if hold_id := self._row(each, column)["hold_id"]:
                    found.witnesses[hold_id, self._series[column]] = self._row(step, column)["row"]
            for each in earlier:  # A hold is released whole, so every rate in it must be borne out.
                if np.isnan(self._accepted[each, column]):
                    found.witnesses.pop((self._row(each, column)["hold_id"], self._series[column]), None)
        elif doubt:
            self._doubts[step, column] = doubt
            self._accepted[step, column] = np.nan
            earlier.append(step)

    def _bears_out(self, step: int, column: int, anchor: int, unexplained: float) -> bool:
        """Say whether a rate stays at the level of the surprising ones before it, and no other provider denies that.

        Only a fetched rate speaks for another load's, and nothing in a table that a person has loaded speaks at all.
        """
        screen, limit, run = self._screen, self._limits[self._series[column]], self._run_at_the_last_level(column)
        held = [self._row(each, column) for each in run]
        stored = [row["is_releasable"] for row in held if row["hold_id"]]
        may_speak = all(stored) and (screen.is_fetched or not (stored or screen.is_typed))
        new, accepted, last = (self._point(each, column) for each in (step, anchor, run[0]))
        if not may_speak or limit.is_far(new, accepted, limit.steps(held[-1]["valid_at"], accepted.at)):
            return False
        doubt, from_held = self._doubt_and_unexplained(step, column, run[0], step)
        if doubt or abs(from_held) >= abs(unexplained) / 2:
            return False
        since = held[-1]["valid_at"] - (ONE_FIXING if screen.dataset is FX_SPOT else timedelta(hours=12))
        theirs = self._quoted_by_others(new, column, since)
        return all(any(agrees(limit, Cause.SURPRISE, each, ours, accepted) for ours in (new, last)) for each in theirs)

    def _quoted_by_others(self, new: Point, column: int, since: datetime) -> list[Point]:
        """Give the other providers' rates that are nearest to a new one, from a time on. A frozen rate says nothing."""
        series = self._series[column]
        return [
            each.point
            for each in self._screen.other_rates(series, new.at)
            if each.point.at >= since
            and self._limits[series].steps(each.point.at, new.at) == 1
            and all(leg["stale_after"] > leg["valid_at"] for leg in each.legs)
        ]

    def _run_at_the_last_level(self, column: int) -> list[int]:
        """Give the steps of the doubted rates that the last one follows on from, the newest first."""
        steps, limit = self._in_doubt[column], self._limits[self._series[column]]
        run = steps[-1:]
        for step in reversed(steps[:-1]):
            if not follows_on(limit, Cause.SURPRISE, self._point(step, column), self._point(run[-1], column)):
                break
            run.append(step)
        return run

    def _doubt_and_unexplained(self, step: int, column: int, anchor: int, until: int) -> tuple[Doubt | None, float]:
        """Give the doubt about a rate if it is surprising, and the part of its move that is not explained.

        The time that has passed is counted from the step `anchor` to the step `until`.
        """
        clock, levels = self._grid.clock[:, column], self._grid.levels[:, column]
        elapsed = max(1, clock[until] - clock[anchor]) if anchor >= 0 else np.inf
        move = levels[step] - levels[anchor] if anchor >= 0 else np.inf
        is_back = self._screen.is_intraday and elapsed > _A_PAUSE and abs(move) > INTRADAY_MOVE
        if is_back and (other := self._contradicting_rate(step, column, until)):
            return self._doubt(step, column, other, 0, INTRADAY_MOVE), move
        if anchor < 0:
            return None, move
        band, widening = self._band(step, anchor, column, round(elapsed)), np.sqrt(round(elapsed))
        expected, allowed = band.expected[column] * widening, band.allowed[column] * widening
        is_surprising = abs(move - expected) > allowed
        doubt = self._doubt(step, column, self._point(anchor, column), expected, allowed) if is_surprising else None
        return doubt, move - expected

    def _contradicting_rate(self, step: int, column: int, until: int) -> Point | None:
        """Find another provider's rate from about the step `until` to this one, if there are some and none is near."""
        new, limit, leeway = self._point(step, column), self._limits[self._series[column]], _A_PAUSE * INTRADAY_STEP
        theirs = self._quoted_by_others(new, column, self._point(until, column).at - leeway)
        theirs = [each for each in theirs if each.at <= new.at + leeway]
        is_apart = all(abs(limit.move(new.value, each.value)) > INTRADAY_MOVE for each in theirs)
        return max(theirs) if theirs and is_apart else None

    def _band(self, step: int, anchor: int, column: int, elapsed: int) -> Band:
        """Give the band of the moves between two steps, scaled to one step. The columns with one anchor share it."""
        is_from_a_doubted_rate = np.isnan(self._accepted[anchor, column])
        key = step, anchor, elapsed, column if is_from_a_doubted_rate else None
        if key not in self._bands:
            start = self._accepted[anchor].copy()
            start[column] = self._grid.levels[anchor, column]
            moves = np.where(self._is_held[step], np.nan, self._grid.levels[step] - start)
            self._bands[key] = self._band_of(moves / np.sqrt(elapsed), self._least / np.sqrt(elapsed), step)
        return self._bands[key]

    def _band_of(self, moves: Floats, least: Floats, step: int) -> Band:
        """Work out the band from each series' earlier moves, or give it the default if it has too few."""
        screen, has_moved = self._screen, ~np.isnan(moves)
        band = Band.of(len(moves), INTRADAY_MOVE if screen.is_intraday else np.inf)
        if screen.dataset.kind == "curve":
            band.put(has_moved, measure.band_of_a_new_curve(moves[has_moved]))
        in_grid = measure.moves_in(self._accepted[:step], self._grid.clock[:step])
        past = np.vstack([self._stored_moves, in_grid])[-MOST_HISTORY:]
        known = has_moved & ((~np.isnan(past)).sum(axis=0) >= LEAST_HISTORY)
        # An interest rate on its own, such as a cash rate, moves in steps that nothing foretells.
        if known.sum() > (0 if screen.dataset is FX_SPOT else 2):
            most = _MOST_EXPLAINED_INTRADAY if screen.is_intraday else np.inf
            band.put(known, measure.band_for(moves[known], np.nan_to_num(past[:, known]), least[known], most))
        return band

    @cached_property
    def _stored_moves(self) -> Floats:
        """Give the moves of the provider's stored rates that come before those of the grid."""
        if not (self._screen.read_past and self._screen.accepted):
            return np.empty((0, len(self._series)))
        stored = self._screen.read_past(self._first_at).join(self._grid.rows, on=self._screen.dataset.key, how="anti")
        grid = _Grid.of(self._screen, self._limits, stored)
        return measure.moves_in(grid.levels, grid.clock)

    def _doubt(self, step: int, column: int, accepted: Point, expected: float, allowed: float) -> Doubt:
        new, limit = self._point(step, column), self._limits[self._series[column]]
        band = f"{limit.in_words(expected - allowed).partition(' ')[0]} to {limit.in_words(expected + allowed)}"
        because = f"is {limit.describe_move(new, accepted)}, where {band} was expected"
        return Doubt(Cause.SURPRISE, [new.row], because, accepted.value)

    def _row(self, step: int, column: int) -> Row:
        return self._grid.rows.row(int(self._grid.places[step, column]), named=True)

    def _point(self, step: int, column: int) -> Point:
        row = self._row(step, column)
        return point_of(self._screen.dataset, row, row.get("provider_id") or self._screen.provider_id)
