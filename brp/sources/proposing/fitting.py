"""Tells which way up each of a file's rates is, and for how many units, by the currencies' usual sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from statistics import median
from typing import NamedTuple

from brp.datasets.usual_sizes import FALLING, STEADY, usual_size
from brp.sources.mapping import unit_size

_NEAR, _NEAR_FOR_A_METAL, _CLEARLY_OFF = log(1.5), log(3), log(1.28)
_METALS = {"XAG", "XAU", "XPD", "XPT"}
_UNITS = ("1", "10", "100", "1000", "10000")


@dataclass(frozen=True)
class Sample:
    """A sample is the newest rate of one series, divided by any unit that the file states."""

    name: str
    """This is the cell or the heading that names the series."""
    pair: tuple[str, str]
    """This is in the order that the file writes, or else has the currency that all rates are against last."""
    value: float
    has_its_unit: bool


class Fit(NamedTuple):
    """A fit is one way of reading a sample that gives about its usual size."""

    is_reversed: bool
    unit: str = "1"


def fits_of(samples: Sequence[Sample], is_recent: bool) -> dict[Sample, list[Fit]]:
    """Give the ways in which each sample could be read. An old rate may be far from its usual size, so is told less."""
    drift = _drift(samples)
    return {sample: _fits(sample, drift, is_recent) for sample in samples}


def _drift(samples: Sequence[Sample]) -> float:
    """Measure how far a currency with high inflation has moved against all others since its usual size was noted."""
    errors = [
        log(each.value / float(size)) for each in samples if each.pair[1] in FALLING and (size := usual_size(each.pair))
    ]
    if len(errors) < 3:
        return 0
    drift, most = median(errors), log(50 if all(each.has_its_unit for each in samples) else 5)
    return drift if abs(drift) < most and median(abs(each - drift) for each in errors) < _CLEARLY_OFF else 0


def _fits(sample: Sample, drift: float, is_recent: bool) -> list[Fit]:
    if not (size := usual_size(sample.pair)):
        return []
    usual, base = log(size) + drift, sample.pair[0]
    may_have_a_unit = not sample.has_its_unit and (base in STEADY or (is_recent and base not in FALLING))
    units = ("1", "gram") if base in _METALS else _UNITS if may_have_a_unit else ("1",)
    errors = {Fit(False, unit): abs(log(sample.value / (unit_size(unit) or 1)) - usual) for unit in units}
    errors[Fit(True)] = abs(log(sample.value) + usual)
    best, near = min(errors.values()), _NEAR_FOR_A_METAL if set(sample.pair) & _METALS else _NEAR
    if best > near:
        return []
    return [
        fit
        for fit, error in errors.items()
        if error <= max(_CLEARLY_OFF if is_recent else log(2), min(3 * best, near), best)
    ]


def settle(fits: dict[Sample, list[Fit]], states_its_order: bool, is_recent: bool) -> dict[Sample, Fit]:
    """Choose how to read each sample, and leave out those that remain in doubt.

    A sample that fits both ways up follows the others if they all agree. With nothing else to go by, it follows the
    order of the currencies, provided that `states_its_order` says that the file gives one.
    """
    sure = {sample: found[0] for sample, found in fits.items() if len(found) == 1}
    directions = {fit.is_reversed for fit in sure.values()} or ({False} if states_its_order else set())
    if len(directions) != 1:
        return sure
    plain, has_hidden_units = Fit(directions.pop()), any(fit.unit != "1" for fit in sure.values())
    settled = {}
    for sample, found in fits.items():
        same_way = [fit for fit in found if fit.is_reversed == plain.is_reversed]
        may_be_any_size = not is_recent or set(sample.pair) & FALLING or not usual_size(sample.pair)
        if len(same_way) == 1 or (
            not found and may_be_any_size and not (has_hidden_units or set(sample.pair) & _METALS)
        ):
            settled[sample] = same_way[0] if same_way else plain
    return settled
