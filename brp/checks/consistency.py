"""Holds a row whose figures do not fit each other: a bid and its mid, an outright and its points, an index's change."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import cache
from statistics import median

import polars as pl

from brp.checks.screen import A_YEAR, Cause, Doubt, Screen, Series, years
from brp.checks.sizes import fx_objection
from brp.checks.witnesses import AGREEMENT
from brp.core.text import Row
from brp.core.vocabulary import PAIR
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.dataset import Point, figure

_QUARTERS_IN_A_YEAR = 4
_NARROW_SIDE, _SUDDEN_GROWTH, _LEAST_FACTOR, _SUDDEN_FACTOR = 0.0025, 0.01, 3, 25
"""A side that is no longer narrow has burst if its distance grows by 1% of the mid and threefold, or 25-fold."""
_WIDEST_SIDE = 0.1
_MOST_CARRY = Decimal(1)
"""This is the largest share of spot that points can come to in a year, when their pip is unknown."""


def inconsistencies(screen: Screen) -> Iterator[Doubt]:
    check = {"spot": _sides, "forward": _forwards, "index": _stated_changes}.get(screen.dataset.kind)
    for row, because in check(screen) if check else ():
        yield Doubt(Cause.INCONSISTENT, [row], because)


def _sides(screen: Screen) -> Iterator[tuple[int, str]]:
    """Find a bid or an ask that has moved away from its mid: by the limit, or in a sudden burst.

    It is compared with the provider's nearest stored one, or else with the middle one of its file. On its own it passes
    if the spread is even, as a bank's spread for cash is.
    """
    if not (screen.rows["bid_rate"].count() or screen.rows["ask_rate"].count()):
        return
    mid, bid, ask = (pl.col(name).cast(pl.Float64) for name in ("mid_rate", "bid_rate", "ask_rate"))
    rows = screen.rows.with_columns(below=1 - bid / mid, above=ask / mid - 1)
    rows = rows.with_columns(widest=pl.max_horizontal("below", "above"))
    rows = rows.with_columns(in_file=pl.when(pl.len() > 1).then(pl.col("widest").quantile(0.5, "lower")).over(PAIR))
    for row in rows.filter(pl.col("widest") > _NARROW_SIDE).iter_rows(named=True):
        pair, below, above = (row["base_currency"], row["quote_currency"]), row["below"] or 0, row["above"] or 0
        if not (limit := screen.limit(pair)):
            continue
        past = [each.legs[0] for each in screen.own_rates(pair, row["valid_at"]) if len(each.legs) == 1]
        widths = [_widest_side(each) for each in past if each["bid_rate"] or each["ask_rate"]]
        usual = max(widths, default=min(below, above, _WIDEST_SIDE, row["in_file"] or _WIDEST_SIDE))
        is_sudden = row["widest"] > max(
            usual * _LEAST_FACTOR, min(usual + _SUDDEN_GROWTH, usual * _SUDDEN_FACTOR)
        ) and not screen.is_history(row["valid_at"])
        if is_sudden or row["widest"] - usual > limit.one_step:
            side, value = ("a bid", row["bid_rate"]) if below > above else ("an ask", row["ask_rate"])
            yield (
                row["row"],
                f"has {side} of {figure(value)}, {row['widest']:.2%} away, where about {usual:.2%} was expected",
            )


def _widest_side(row: Row) -> float:
    return max(abs(float(side / row["mid_rate"]) - 1) for side in (row["bid_rate"], row["ask_rate"]) if side)


def _forwards(screen: Screen) -> Iterator[tuple[int, str]]:
    @cache
    def spot_at(pair: Series, at: datetime) -> Point | None:
        spot = screen.spot(pair, at)
        return spot if spot and abs(spot.at - at) <= A_YEAR else None

    for curve in screen.rows.partition_by(screen.dataset.held_together):
        rows = curve.to_dicts()
        pair = rows[0]["base_currency"], rows[0]["quote_currency"]
        if screen.tolerances.limit(screen.dataset, pair, screen.provider_id):
            spot = spot_at(pair, rows[0]["valid_at"])
            for row in rows:
                if because := _pip_objection(screen, row, spot) or _outright_objection(screen, row, spot, rows):
                    yield row["row"], because


def _pip_objection(screen: Screen, row: Row, spot: Point | None) -> str | None:
    """Say why points and pip together cannot be right: they pass the whole spot rate, or the pip has changed."""
    if row["pip_size"] is None:
        return None
    if spot and abs(_premium(row)) >= spot.value:
        return f"would take the outright from a spot of {figure(spot.value)} to {figure(spot.value + _premium(row))}"
    series = _series(row)
    for before in screen.own_rates(series, row["valid_at"]):
        old_pip, limit = before.legs[0]["pip_size"], screen.limit(series)
        if limit and old_pip not in (None, row["pip_size"]):
            old = Point(before.point.at, before.point.value * old_pip / row["pip_size"])
            if limit.is_far(Point(row["valid_at"], row["forward_points"]), old):
                return f"has a pip of {figure(row['pip_size'])}, where the accepted one is {figure(old_pip)}"
    return None


def _outright_objection(screen: Screen, row: Row, spot: Point | None, curve: list[Row]) -> str | None:
    """Say why a stated outright does not fit spot or, with no spot, its past, its curve or its pair's range."""
    if row["outright_rate"] is None:
        return None
    pair, at = _series(row)[:2], row["valid_at"]
    limit = screen.tolerances.limit(FX_SPOT, pair, screen.provider_id) or FX_SPOT.limit
    has_outright = f"has an outright of {figure(row['outright_rate'])}"
    implied = Point(at, row["outright_rate"] - _premium(row))
    stored = screen.own_rates(_series(row), at)
    past = [each.point._replace(value=outright) for each in stored if (outright := each.legs[0]["outright_rate"])]
    if past and all(limit.is_far(Point(at, row["outright_rate"]), each) for each in past) and not spot:
        return f"{has_outright}, which is {limit.describe(Point(at, row['outright_rate']), past[0])}"
    if row["pip_size"] is None:  # The points cannot be taken off, so allow for any carry.
        limit = limit.times(1 + _MOST_CARRY * years(row["tenor"]) / limit.one_step)
    elif spot and limit.steps(spot.at, at) == 1:
        limit = limit.times(AGREEMENT)
    if spot:
        is_off = limit.is_far(implied, spot)
        return f"{has_outright}, which does not fit a spot of {figure(spot.value)}" if is_off else None
    others = [each["outright_rate"] - _premium(each) for each in curve if each["outright_rate"] and each is not row]
    if implied.value <= 0 or (others and (middle := median(others)) > 0 and limit.is_far(implied, Point(at, middle))):
        return f"{has_outright}, which does not fit its points and the rest of its curve"
    because = not past and fx_objection(screen, pair, implied)
    return f"{has_outright}, which {because}" if because else None


def _stated_changes(screen: Screen) -> Iterator[tuple[int, str]]:
    """Find changes that are past the limit even for a year, which is the longest period that providers state."""
    for row in screen.rows.filter(pl.col("index_change_pct").is_not_null()).iter_rows(named=True):
        at, change = row["valid_at"], row["index_change_pct"]
        limit = screen.limit((row["jurisdiction"], row["place"]))
        if limit and limit.is_far(Point(at, 100 + change), Point(at, Decimal(100)), _QUARTERS_IN_A_YEAR):
            yield row["row"], f"is said to have changed by {figure(change)} per cent"


def _series(row: Row) -> Series:
    return row["base_currency"], row["quote_currency"], row["tenor"]


def _premium(row: Row) -> Decimal:
    return Decimal(row["forward_points"] * (row["pip_size"] or 0))
