"""What the monitor finds."""

from dataclasses import dataclass, field
from datetime import timedelta

THRESHOLD, TOLERANCE = "fr_226_quality_threshold", "fr_227_recon_tolerance"
"""The keys of the versioned configuration."""
MONITOR_OVERDUE = timedelta(hours=3)
"""It runs every hour."""


@dataclass(frozen=True)
class Result:
    """Of one check."""

    name: str
    passed: bool
    detail: str | None = None


def unreadable(cause: str) -> list[Result]:
    """Give the one result of a table that cannot be read."""
    return [Result("the table can be read", False, cause)]


@dataclass(frozen=True)
class Score:
    """A dataset with no results is not in use."""

    domain: str
    dataset: str
    results: list[Result]


@dataclass(frozen=True)
class Break:
    """It is the same break for as long as its kind and subject stay."""

    break_type: str
    subject: str
    detail: str = field(compare=False)


@dataclass(frozen=True)
class Survey:
    """Every break in one place, such as a consumer's table. Any other that is open there has been mended."""

    dataset: str
    place: str
    breaks: list[Break]
