"""Checks the figures that come beside a rate: a forward's outright and pip, and an index's stated change."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import cache
from statistics import median

import polars as pl

from domain.holds.doubts import Cause, Doubt
from domain.holds.history import Series
from domain.holds.judging import A_YEAR
from domain.holds.limits import AGREEMENT, DEFAULTS, Point, limit_for, shown
from domain.holds.ranges import CURRENT_FOR, fx_objection
from domain.holds.screen import Screen, years
from domain.rows import Row

_QUARTERS_IN_A_YEAR = 4
_MOST_CARRY = Decimal(1)
"""The largest share of spot that points can come to in a year, when their pip is unknown."""


def inconsistencies(screen: Screen) -> Iterator[Doubt]:
    check = {"fx_forward": _forwards, "property_indices": _stated_changes}.get(screen.dataset.name)
    for row, because in check(screen) if check else ():
        yield Doubt(Cause.INCONSISTENT, [row], because)


def _forwards(screen: Screen) -> Iterator[tuple[int, str]]:
    @cache
    def spot_at(pair: Series, at: datetime) -> Point | None:
        spot = screen.spot(pair, at)
        return spot if spot and abs(spot.at - at) <= A_YEAR else None

    for curve in screen.rows.partition_by(screen.dataset.held_together):
        rows = curve.to_dicts()
        pair = rows[0]["base_currency"], rows[0]["quote_currency"]
        if limit_for("fx_forward", pair, screen.policy.limits):
            spot = spot_at(pair, rows[0]["valid_at"])
            for row in rows:
                if because := _pip_objection(screen, row, spot) or _outright_objection(screen, row, spot, rows):
                    yield row["row"], because


def _pip_objection(screen: Screen, row: Row, spot: Point | None) -> str | None:
    """Say why points and pip together cannot be right: they pass the whole spot rate, or the pip has changed."""
    if row["pip_size"] is None:
        return None
    if spot and abs(_premium(row)) >= spot.value:
        return f"would take the outright from a spot of {shown(spot.value)} to {shown(spot.value + _premium(row))}"
    series = _series(row)
    for before in screen.own_rates(series, row["valid_at"]):
        old_pip, limit = before.legs[0]["pip_size"], screen.limit(series)
        if limit and old_pip not in (None, row["pip_size"]):
            old = Point(before.point.at, before.point.value * old_pip / row["pip_size"])
            if limit.is_far(Point(row["valid_at"], row["forward_points"]), old):
                return f"has a pip of {shown(row['pip_size'])}, where the accepted one is {shown(old_pip)}"
    return None


def _outright_objection(screen: Screen, row: Row, spot: Point | None, curve: list[Row]) -> str | None:
    """Say why a stated outright does not fit spot or, with no spot, its past, its curve or its pair's range."""
    if row["outright_rate"] is None:
        return None
    pair, at = _series(row)[:2], row["valid_at"]
    limit = limit_for("fx_spot", pair, screen.policy.limits) or DEFAULTS["fx_spot"]
    has_outright = f"has an outright of {shown(row['outright_rate'])}"
    implied = Point(at, row["outright_rate"] - _premium(row))
    past = [each.legs[0] for each in screen.own_rates(_series(row), at) if each.legs[0]["outright_rate"]]
    if past and all(limit.is_far(Point(at, row["outright_rate"]), _outright(each)) for each in past) and not spot:
        return f"{has_outright}, which is {limit.describe(Point(at, row['outright_rate']), _outright(past[0]))}"
    if row["pip_size"] is None:  # The points cannot be taken off, so allow for any carry.
        limit = limit.times(1 + _MOST_CARRY * years(row["tenor"]) / limit.one_step)
    elif spot and limit.steps(spot.at, at) == 1:
        limit = limit.times(AGREEMENT)
    if spot:
        is_off = limit.is_far(implied, spot)
        return f"{has_outright}, which does not fit a spot of {shown(spot.value)}" if is_off else None
    others = [each["outright_rate"] - _premium(each) for each in curve if each["outright_rate"] and each is not row]
    if implied.value <= 0 or (others and (middle := median(others)) > 0 and limit.is_far(implied, Point(at, middle))):
        return f"{has_outright}, which does not fit its points and the rest of its curve"
    because = not past and fx_objection(pair, implied.value, screen.now - at <= CURRENT_FOR, screen.policy.ranges)
    return f"{has_outright}, which {because}" if because else None


def _stated_changes(screen: Screen) -> Iterator[tuple[int, str]]:
    """Find changes that are past the limit even for a year, which is the longest period that providers state."""
    for row in screen.rows.filter(pl.col("index_change_pct").is_not_null()).iter_rows(named=True):
        at, change = row["valid_at"], row["index_change_pct"]
        limit = screen.limit((row["jurisdiction"], row["place"]))
        if limit and limit.is_far(Point(at, 100 + change), Point(at, Decimal(100)), _QUARTERS_IN_A_YEAR):
            yield row["row"], f"is said to have changed by {shown(change)} per cent"


def _series(row: Row) -> Series:
    return row["base_currency"], row["quote_currency"], row["tenor"]


def _premium(row: Row) -> Decimal:
    return Decimal(row["forward_points"] * (row["pip_size"] or 0))


def _outright(row: Row) -> Point:
    return Point(row["valid_at"], row["outright_rate"])
