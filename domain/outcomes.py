"""What a load, a retraction or a write-back did, and how to say so."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from domain.rows import Row, counted

_HOLDS_SHOWN = 5


@dataclass(frozen=True)
class Counts:
    """What became of every row of one dataset in one file."""

    dataset: str
    valid_at: datetime | None
    """Of the newest good row."""
    stored: int = 0
    unchanged: int = 0
    skipped: int = 0
    rejected: int = 0
    held: int = 0

    def __str__(self) -> str:
        outcomes = {"unchanged": self.unchanged, "skipped": self.skipped, "rejected": self.rejected, "held": self.held}
        others = "".join(f", {count:,} {outcome}" for outcome, count in outcomes.items() if count)
        return f"{self.dataset}: {self.stored:,} stored{others}"


@dataclass(frozen=True)
class Load:
    """One file or download, stored."""

    run_id: str
    provider_id: str
    origin: str
    counts: list[Counts] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """The datasets that have new rows."""
    holds: list[Row] = field(default_factory=list)
    """Those that it opened."""

    def lines(self) -> list[str]:
        lines = [f"Loaded {self.provider_id} from {self.origin} (run {self.run_id})", *(f"  {c}" for c in self.counts)]
        lines += [f"  Hold {hold['hold_id']}: {hold['reason']}" for hold in self.holds[:_HOLDS_SHOWN]]
        lines += [f"  {note}" for note in self.notes]
        if self.holds:
            lines.append("  `brp show holds` lists them all; `brp release` or `brp dismiss` settles each.")
        if any(counts.rejected for counts in self.counts):
            lines.append("  `brp show rejects` gives the reasons.")
        return lines


@dataclass(frozen=True)
class Retraction:
    """Loads undone."""

    run_ids: list[str]
    withdrawn: dict[str, int]
    """Rows, by dataset."""
    kept: int
    """Rows that stand because another file has them too."""
    reopened: list[Row] = field(default_factory=list)
    """The holds that these loads had released by agreeing with them."""

    def lines(self) -> list[str]:
        copies = f" and {counted(len(self.run_ids) - 1, 'other load')} of the same file" if self.run_ids[1:] else ""
        lines = [f"Retracted run {self.run_ids[0]}{copies}"]
        lines += [f"  {dataset}: {count:,} withdrawn" for dataset, count in self.withdrawn.items()]
        if self.kept:
            lines.append(f"  Kept {counted(self.kept, 'rate')} that another file has too.")
        lines += [f"  Reopened hold {hold['id']}, which it had released: {hold['reason']}" for hold in self.reopened]
        return lines


@dataclass(frozen=True)
class WriteBack:
    """One comparison of a consumer's table with the warehouse, and what it led to."""

    table: str
    target: str
    written: int
    removed: int
    held: list[Row] = field(repr=False)
    """The table, afterwards."""
    notes: list[str] = field(default_factory=list)
    latency: timedelta | None = None
    """From the newest load among the rows written to their commit."""

    def lines(self) -> list[str]:
        where = f"{self.table} ({self.target})"
        removed = f", and removed {self.removed:,}" if self.removed else ""
        change = f"Wrote {counted(self.written, 'row')} to {where}{removed}"
        return [change if self.written or self.removed else f"No change to {where}", *(f"  {n}" for n in self.notes)]


@dataclass(frozen=True)
class Emission:
    """Events or alerts sent."""

    noun: str
    destination: str | None
    sent: int
    stranded: list[str]
    """The destination of each waiting one that was written for another."""

    def lines(self) -> list[str]:
        lines = [f"Sent {counted(self.sent, self.noun)} to {self.destination}"] if self.sent else []
        for destination, count in Counter(self.stranded).items():
            lines.append(f"Still waiting for {destination}, which this run does not use: {counted(count, self.noun)}")
        return lines


def tick_counts(counts: Counter[str]) -> str:
    stored = f"{counted(counts['fx_rates'], 'FX tick')} and {counted(counts['bond_prices'], 'bond price')}"
    return f"Stored {stored}; dropped {counted(counts['repeated'], 'resend')}; rejected {counts['rejected']:,}"
