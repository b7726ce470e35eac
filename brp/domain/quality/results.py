"""What the monitor finds."""

from dataclasses import dataclass, field
from datetime import timedelta

THRESHOLD, TOLERANCE = "fr_226_quality_threshold", "fr_227_recon_tolerance"
"""These are the keys of the two settings in the versioned configuration."""
MONITOR_OVERDUE = timedelta(hours=3)
"""The monitor runs every hour, and counts as overdue after this long."""


@dataclass(frozen=True)
class Result:
    """A result says whether one check passed and, if it did not, why."""

    name: str
    passed: bool
    detail: str | None = None


def unreadable(cause: str) -> list[Result]:
    """Give the one result of a table that cannot be read."""
    return [Result("the table can be read", False, cause)]


@dataclass(frozen=True)
class Score:
    """A score holds the results of one dataset's checks. A dataset with no results is not in use."""

    domain: str
    dataset: str
    results: list[Result]


@dataclass(frozen=True)
class Break:
    """A break is one disagreement.

    It stays the same break while its type and subject do, even if its detail changes.
    """

    break_type: str
    subject: str
    detail: str = field(compare=False)


@dataclass(frozen=True)
class Survey:
    """A survey lists every break found in one place, such as a consumer's table.

    Any other break that is open in that place has been mended.
    """

    dataset: str
    place: str
    breaks: list[Break]
