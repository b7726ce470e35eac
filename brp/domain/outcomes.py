"""What a load, a retraction or a write-back did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from brp.domain.rows import Row


@dataclass(frozen=True)
class Counts:
    """What became of every row of one dataset in one file."""

    dataset: str
    valid_at: datetime | None
    """The time of the newest good row."""
    stored: int = 0
    unchanged: int = 0
    skipped: int = 0
    rejected: int = 0
    held: int = 0


@dataclass
class Load:
    """One file or download, stored. It is filled in as each of the file's datasets is."""

    run_id: str
    provider_id: str
    origin: str
    counts: list[Counts] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """The datasets that have new rows."""
    unserved: list[str] = field(default_factory=list)
    """The datasets in which the order leaves the provider out."""
    unread: list[str] = field(default_factory=list)
    """What the reader says it left unread."""
    outdated: int = 0
    """How many rows were skipped because a later file has corrected them, or they were retracted."""
    stays_retracted: bool = False

    holds: list[Row] = field(default_factory=list)
    """The holds that it opened."""
    joined: list[Row] = field(default_factory=list)
    """The open holds that it added to."""
    repeated: list[Row] = field(default_factory=list)
    """The earlier holds whose values it brought again."""
    released: list[Row] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    awaiting: list[str] = field(default_factory=list)
    """The ids of the holds that wait only for a second person."""


@dataclass(frozen=True)
class Retraction:
    """Loads that have been undone."""

    run_ids: list[str]
    withdrawn: dict[str, int]
    """How many rows no longer count, by dataset."""
    kept: int
    """How many rows stand because another file has them too."""
    reopened: list[Row] = field(default_factory=list)
    """The holds that these loads had released by agreeing with them."""


@dataclass(frozen=True)
class WriteBack:
    """One comparison of a consumer's table with the warehouse, and what it led to."""

    table: str
    target: str
    written: int
    removed: int
    target_rows: list[Mapping[str, object]] = field(repr=False)
    """What the table holds afterwards."""
    newer_left: int = 0
    latency: timedelta | None = None
    """The time from the newest load among the rows written to their commit."""


@dataclass(frozen=True)
class Emission:
    """Events or alerts that have been sent."""

    noun: str
    destination: str | None
    sent: int
    stranded: list[str]
    """The destination of each waiting one that was written for another."""
