"""Why some of a load's rows are held."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from brp.domain.holds.limits import Limit, Point


class Cause(StrEnum):
    """The rule that holds a rate."""

    JUMP = "jump"
    RANGE = "range"
    THINNER = "thinner"
    INCONSISTENT = "inconsistent"
    DISMISSED = "dismissed"
    UNAPPROVED = "unapproved"


WITNESSABLE = (Cause.JUMP, Cause.RANGE)
"""Another provider that agrees settles these. Only a person, or a better file, settles the others."""


@dataclass(frozen=True)
class Doubt:
    cause: Cause
    rows: Sequence[int]
    """The numbers of the doubted rows, among those that are being judged."""
    because: str
    """The end of a sentence that begins with the rate, such as `is +905.6% from the accepted 1.9968`."""
    accepted_value: Decimal | None = None


def jump(points: Sequence[Point], accepted: Point, limit: Limit) -> Doubt:
    """Doubt rates that follow on from each other and are far from an accepted one."""
    newest = max(points)
    return Doubt(Cause.JUMP, [point.row for point in points], f"is {limit.describe(newest, accepted)}", accepted.value)
