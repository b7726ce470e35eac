"""A curve's rate at any tenor between its points."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from brp.answers.inquiry import Inquiry
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row
from brp.core.vocabulary import EARLIEST, LATEST, canonical_tenor, tenor_months
from brp.datasets.catalogue import read_subject
from brp.datasets.dataset import Dataset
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
    wanted, found = read_months(tenor), grid(inquiry, dataset, curve, on)
    if not (point := next((each for each in found if each.tenor_months == wanted), None)):
        first, last = found[0], found[-1]
        cause = (
            f"the {first.curve} curve of {first.rate_date} runs from {first.tenor} to {last.tenor}, and not to {tenor}"
        )
        remedy = "Rates are never extrapolated. Load bills for the short end; BRP_EXTRA_CURVE_TENORS keeps more tenors."
        raise PlatformError(Code.RATE_NOT_FOUND, cause, remedy)
    if not on:
        inquiry.require_fresh(f"{point.curve} {point.tenor} of {point.rate_date}", point.stale_after, allow_stale)
    return point


def read_months(tenor: str | int) -> int:
    """Read a tenor as months. A Python integer is a number of months, but typed text needs its unit."""
    name = f"{tenor}M" if isinstance(tenor, int) else tenor
    if not (spelled := canonical_tenor(name)) or spelled[-1] not in "MY":
        raise UsageError(f"{str(tenor)[:40]} is not a tenor of whole months", "Write it as 30M, 2.5Y or 2Y6M.")
    return tenor_months(spelled)


def _point(field: str, row: Row) -> CurvePoint:
    return CurvePoint(**{"curve" if name == field else name: value for name, value in row.items()})
