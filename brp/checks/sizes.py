"""Judges by its size a rate that has no accepted rate near it in time, and names the likely mistake."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from brp.checks.limits import setting_names
from brp.checks.measure import KINK
from brp.checks.screen import Screen, Series
from brp.core.vocabulary import PIP_SIZES
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.dataset import Limit, Point, figure
from brp.datasets.usual_sizes import FALLING, Range, range_in_history, roughly, usual_range, usual_size

_CURRENT_FOR = timedelta(days=3 * 365)
"""The usual sizes and ranges say nothing of an older rate, unless both of its currencies are steady."""
_TOO_FAR, _FAR_IF_INVERTED, _FAR_FOR_A_ONE = 4, Decimal("1.5"), Decimal("1.15")
"""A pair that has no range may be off its usual size by these factors."""
_FRACTIONS_BELOW = Decimal("0.2")
_STEPS_TO_OTHER_TENORS = 20


def size_objection(screen: Screen, series: Series, limit: Limit, point: Point) -> str | None:
    """Say why a rate is of the wrong size, if it is."""
    dataset = screen.dataset
    if dataset is FX_SPOT:
        return fx_objection(screen, series, point)
    name = _setting_for(screen, setting_names(dataset, series, screen.provider_id))
    bounds = screen.tolerances.ranges[name] if name else dataset.first_range
    if not bounds or screen.now - point.at > _CURRENT_FOR:
        return None
    if limit.points_per_cent:
        carry = point.value / limit.points_per_cent
        is_out = carry not in Range(*bounds) and (name or set(series[:2]) <= PIP_SIZES.keys())
        return f"comes to {carry:,.1f} per cent a year, which is outside the range {Range(*bounds)}" if is_out else None
    if point.value not in Range(*bounds):
        return f"is outside the range {Range(*bounds)}"
    return None if name else _unlike_its_curve(screen, series, limit, point)


def fx_objection(screen: Screen, pair: Series, point: Point) -> str | None:
    """Say why an exchange rate is of the wrong size: by the range that is set or listed, or else by its usual size."""
    names, is_current = setting_names(FX_SPOT, pair, screen.provider_id), screen.now - point.at <= _CURRENT_FOR
    bounds, usual = usual_range(pair), usual_size(pair)
    if name := _setting_for(screen, names):
        if not (given := screen.tolerances.ranges[name]):
            return None
        bounds = Range(*given) if name.startswith(pair[0]) else Range(*given).inverted()
    if not is_current:
        bounds = range_in_history(pair)
    if bounds:
        if point.value in bounds:
            return None
        return f"is outside the range {bounds}{_likely_cause(point.value, usual or (bounds.low + bounds.high) / 2)}"
    if not (usual and is_current) or not _is_unlike(pair, point.value, usual):
        return None
    name = "/".join(pair)
    return f"is the wrong size, since {name} is usually about {roughly(usual)}{_likely_cause(point.value, usual)}"


def _setting_for(screen: Screen, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in screen.tolerances.ranges), None)


def _is_unlike(pair: Series, value: Decimal, usual: Decimal) -> bool:
    factor, weaker = _factor(value, usual), pair[1] if value > usual else pair[0]
    if value == 1:
        return factor > _FAR_FOR_A_ONE
    return (factor > _TOO_FAR and weaker not in FALLING) or (factor > _FAR_IF_INVERTED and _is_inverted(value, usual))


def _likely_cause(value: Decimal, usual: Decimal) -> str:
    unit = Decimal(10) ** round((value / usual).log10())
    if value == 1:
        return ": it may be a placeholder for no rate"
    if _is_inverted(value, usual) and _factor(1 / value, usual) <= _factor(value / unit, usual):
        return ": it looks inverted"
    if unit != 1 and _factor(value / unit, usual) < 2:
        too = f"{figure(max(unit, 1 / unit))} times too {'large' if unit > 1 else 'small'}"
        return f": it may be in another unit, and so {too}"
    return ""


def _is_inverted(value: Decimal, usual: Decimal) -> bool:
    return _factor(1 / value, usual) ** 2 < _factor(value, usual)


def _factor(value: Decimal, usual: Decimal) -> Decimal:
    return max(value / usual, usual / value)


def _unlike_its_curve(screen: Screen, series: Series, limit: Limit, point: Point) -> str | None:
    """Say why an interest rate does not fit the other tenors of its curve.

    Rates under 0.2 per cent have been real, but then the rest of the curve was under one per cent too.
    """
    tenors, curve = screen.dataset.tenors, {series[1]: point}
    for history in (screen.in_file, *screen.accepted.values()):
        for tenor in set(tenors) - curve.keys():
            found = history.nearest((series[0], tenor), point.at)
            if found and limit.steps(found.point.at, point.at) <= _STEPS_TO_OTHER_TENORS:
                curve[tenor] = found.point
    others = [each._replace(at=point.at) for each in curve.values() if each is not point]
    if 0 < point.value < _FRACTIONS_BELOW and not any(_FRACTIONS_BELOW <= other.value < 1 for other in others):
        return f"looks like a fraction, and may be {figure(point.value * 100)} per cent"
    in_order = [curve[tenor] for tenor in tenors if tenor in curve]
    place = in_order.index(point) if point in in_order else 0
    if screen.dataset.kind == "curve" and not screen.is_history(point.at) and 0 < place < len(in_order) - 1:
        shorter, longer = (limit.move(point.value, in_order[place + side].value) for side in (-1, 1))
        if shorter * longer > 0 and min(abs(shorter), abs(longer)) > max(KINK, abs(shorter - longer)):
            beside = " and ".join(figure(in_order[place + side].value) for side in (-1, 1))
            return f"is out of line with the tenors beside it, which are {beside}"
    is_unlike = 2 * sum(limit.looks_like_a_slip(point, other) for other in others) > len(others)
    return "is unlike the other tenors of its curve" if is_unlike else None
