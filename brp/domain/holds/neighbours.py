"""Compares each of a load's rates with the version that it replaces, with its neighbours in time, or with a range."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

import polars as pl

from brp.domain.datasets.vocabulary import PIP_SIZES
from brp.domain.holds.doubts import Doubt, jump
from brp.domain.holds.history import History, Series
from brp.domain.holds.judging import Evidence, judge
from brp.domain.holds.limits import Limit, Point
from brp.domain.holds.ranges import CURRENT_FOR, fx_objection, range_for, unit_objection
from brp.domain.holds.screen import Screen
from brp.domain.holds.stretches import stretches_by_series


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
        return fx_objection(series, point.value, is_current, screen.policy.ranges)
    bounds, is_default = range_for(dataset, series, screen.policy.ranges)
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
