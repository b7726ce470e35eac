"""A curve's rate at any tenor between its points."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from math import ceil, floor

from brp.answers.inquiry import Inquiry
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row
from brp.core.vocabulary import EARLIEST, LATEST, canonical_tenor, tenor_months
from brp.datasets.catalogue import read_subject
from brp.datasets.dataset import Dataset
from brp.rates.crosses import eight_places
from brp.warehouse import views
from brp.warehouse.schema import query


@dataclass(frozen=True)
class CurvePoint:
    """A point is a curve's rate at one tenor, in per cent a year."""

    curve: str
    rate_date: date
    tenor: str
    tenor_months: int
    rate: Decimal
    is_interpolated: bool
    source: str
    """This says what the rate is, such as `swap`, `BKBM` or `between swap 2Y and swap 3Y`."""
    convention: str
    lower_months: int
    upper_months: int
    """This and `lower_months` are the tenors of the published points on either side, or else the point's own."""
    next_date: date
    valid_at: datetime
    stale_after: datetime
    provider_id: str
    ingested_at: datetime


def grid(inquiry: Inquiry, dataset: Dataset, curve: str, on: date | None) -> list[CurvePoint]:
    """Give one curve's rate for every month from its first point to its last: the newest curve, or that of a date."""
    field = dataset.series[0]
    (name,) = read_subject(dataset.widened(inquiry.settings.coverage), curve) or (curve.strip().upper(),)
    dates = {"first_day": on or EARLIEST, "last_day": on or LATEST}
    if not (day := inquiry.session.value(query("dated.curve_date", view=dataset.view, name=field), name=name, **dates)):
        cause = f"no provider that is served has a {dataset.name} for {name}" + (f" on {on}" if on else "")
        raise PlatformError(
            Code.RATE_NOT_FOUND, cause, f"See `brp show {dataset.command} --history` and `brp show holds`."
        )
    rows = inquiry.session.rows(views.grid(dataset, "dated.one_curve"), name=name, rate_date=day)
    return sorted((_point(field, row) for row in rows), key=lambda point: point.tenor_months)


def points(
    inquiry: Inquiry, dataset: Dataset, curve: str, on: date | None, allow_stale: bool = False
) -> list[CurvePoint]:
    """Give one curve's published points, with its short end. The newest curve must be fresh."""
    found = [point for point in grid(inquiry, dataset, curve, on) if not point.is_interpolated]
    if not on:
        inquiry.require_fresh(f"the {found[0].curve} curve", min(each.stale_after for each in found), allow_stale)
    return found


def rate_at(
    inquiry: Inquiry, dataset: Dataset, curve: str, tenor: str | int, on: date | None, allow_stale: bool = False
) -> CurvePoint:
    """Give the rate at a tenor, on a straight line between the points on either side. It is never extrapolated."""
    (name, months), found = _read_tenor(tenor), grid(inquiry, dataset, curve, on)
    if not (point := _point_at(found, name, months)):
        first, last = found[0], found[-1]
        cause = (
            f"the {first.curve} curve of {first.rate_date} runs from {first.tenor} to {last.tenor}, and not to {tenor}"
        )
        remedy = "Rates are never extrapolated. Load bills for the short end; BRP_EXTRA_CURVE_TENORS keeps more tenors."
        raise PlatformError(Code.RATE_NOT_FOUND, cause, remedy)
    if not on:
        inquiry.require_fresh(f"{point.curve} {point.tenor} of {point.rate_date}", point.stale_after, allow_stale)
    return point


def _read_tenor(tenor: str | int) -> tuple[str, Fraction]:
    """Read a tenor, and give its name and its months. A year has 365 days. A Python integer is a number of months."""
    name = f"{tenor}M" if isinstance(tenor, int) else tenor
    if days := re.fullmatch(r"(?i)([0-9]{1,5}) ?(d|days?)", name.strip()):
        return f"{int(days[1])}D", Fraction(12 * int(days[1]), 365)
    if not (spelled := canonical_tenor(name)) or spelled[-1] not in "MY":
        raise UsageError(f"{str(tenor)[:40]} is not a tenor of whole months or days", "Write it as 30M, 2.5Y or 900D.")
    return spelled, Fraction(tenor_months(spelled))


def _point_at(found: list[CurvePoint], name: str, months: Fraction) -> CurvePoint | None:
    """Give the grid's point or, for part of a month, the rate on the line between two published points."""
    by_month = {each.tenor_months: each for each in found}
    if months.denominator == 1:
        return (point := by_month.get(int(months))) and replace(point, tenor=name if name[-1] == "D" else point.tenor)
    published = [each for each in found if not each.is_interpolated]
    for lower, upper in pairwise(published):
        if lower.tenor_months < months < upper.tenor_months:
            share = (months - lower.tenor_months) / (upper.tenor_months - lower.tenor_months)
            rate = eight_places(Fraction(lower.rate) + share * Fraction(upper.rate - lower.rate))
            between = next((by_month[m] for m in (floor(months), ceil(months)) if by_month[m].is_interpolated), lower)
            return replace(
                between,
                tenor=name,
                tenor_months=round(months),
                rate=rate,
                is_interpolated=True,
                lower_months=lower.tenor_months,
                upper_months=upper.tenor_months,
            )
    return None


def _point(field: str, row: Row) -> CurvePoint:
    return CurvePoint(**{"curve" if name == field else name: value for name, value in row.items()})
