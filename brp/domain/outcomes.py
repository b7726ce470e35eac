"""What a load, a retraction or a write-back did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from brp.domain.rows import Row


@dataclass(frozen=True)
class Counts:
    """These counts say what became of every row of one dataset in one file."""

    dataset: str
    valid_at: datetime | None
    """This is the time of the newest good row."""
    stored: int = 0
    unchanged: int = 0
    skipped: int = 0
    rejected: int = 0
    held: int = 0


@dataclass
class Load:
    """A load records what storing one file or download did. It is filled in as each dataset is stored."""

    run_id: str
    provider_id: str
    origin: str
    counts: list[Counts] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """These datasets have new rows."""
    unserved: list[str] = field(default_factory=list)
    """In these datasets the provider order leaves this provider out, so its rates are not served."""
    unread: list[str] = field(default_factory=list)
    """These notes from the reader say what it left unread."""
    outdated: int = 0
    """This many rows were skipped because a later file has corrected them, or they were retracted."""
    stays_retracted: bool = False
    is_repeat: bool = False
    """If true, nothing was written, and `run_id` names today's earlier load of the same download."""
    is_of_other_dates: bool = False
    """If true, the provider was asked for some dates, and answered only with rates of others."""
    unsettled: list[date] = field(default_factory=list)
    """These publication days were asked for, and did not come whole."""

    holds: list[Row] = field(default_factory=list)
    """The load opened these holds."""
    joined: list[Row] = field(default_factory=list)
    """The load added rows to these holds, which were already open."""
    repeated: list[Row] = field(default_factory=list)
    """The load brought the values of these earlier holds again."""
    released: list[Row] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    awaiting: list[str] = field(default_factory=list)
    """The holds with these ids wait only for a second person's approval."""


@dataclass(frozen=True)
class Retraction:
    """A retraction records what undoing some loads did."""

    run_ids: list[str]
    withdrawn: dict[str, int]
    """For each dataset, this many rows no longer count."""
    kept: int
    """This many rows still count because another file has them too."""
    reopened: list[Row] = field(default_factory=list)
    """These holds are open again, because the retracted loads had released them by agreeing with them."""


@dataclass(frozen=True)
class WriteBack:
    """A write-back records one comparison of a consumer's table with the warehouse, and the changes that followed."""

    table: str
    target: str
    written: int
    removed: int
    target_rows: list[Mapping[str, object]] = field(repr=False)
    """The consumer's table holds these rows after the write-back, on the dates that were compared."""
    newer_left: int = 0
    latency: timedelta | None = None
    """This is the time from the newest load among the written rows to their commit."""
    is_idle: bool = False
    """If true, nothing differed, and no event waits to be sent."""


@dataclass(frozen=True)
class Emission:
    """An emission records how many events or alerts were sent, and where."""

    noun: str
    destination: str | None
    sent: int
    stranded: list[str]
    """This lists the destination of each message that still waits because it is addressed somewhere else."""
