"""What the platform asks of a warehouse on either engine: sessions that read and append, each with a time stamp."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from brp.core.errors import Code, PlatformError
from brp.core.text import Row
from brp.warehouse.schema import GUARDED_TABLES, STAMPED_TABLES, qualified, query

if TYPE_CHECKING:
    import polars as pl

_MOST_AHEAD = timedelta(days=1)
_A_LEAP = timedelta(days=366)
_AN_INSTANT = timedelta(microseconds=1)

Result = tuple[list[str], list[tuple[Any, ...]]]
"""A query's result is its headings, as the engine spells them, and its rows."""
_ROWS_PER_SLICE = 250_000


def time_to_stamp(clock_at: datetime, engine_at: datetime, keeps_engine_time: bool) -> datetime:
    """Check a run's clock against the warehouse engine's, and give a time that has really come."""
    if clock_at > engine_at + _MOST_AHEAD:
        cause = f"this run's clock says {clock_at:%Y-%m-%d %H:%M} UTC, and the warehouse's {engine_at:%Y-%m-%d %H:%M}"
        raise PlatformError(Code.CLOCK_AHEAD, f"{cause}, so nothing was stored")
    return engine_at if keeps_engine_time else min(clock_at, engine_at)


def next_stamp(now: datetime, stamped_at: datetime | None, answered_for: datetime | None) -> datetime:
    """Give a stamp that is not before the last one, and is after every moment that `--as-of` has answered for."""
    return max(now, stamped_at or now, answered_for + _AN_INSTANT if answered_for else now)


def is_far_ahead(moment: datetime, now: datetime) -> bool:
    return moment > now + _A_LEAP


def without_leap(moments: Sequence[datetime], now: datetime) -> tuple[datetime, list[datetime]]:
    """Split stamps into the last sound one and those from a clock that had leapt ahead.

    `moments` begins with the last stamp that is not after `now`. If the next one is years away, the clock leapt and
    has been mended. If the stamps run on with no such gap, it is today's clock that is behind, and they all stand.
    """
    if moments[1:] and is_far_ahead(moments[1], now):
        return moments[0], list(moments[1:])
    return moments[-1], []


class Opening(NamedTuple):
    """This is how the warehouse stood when a transaction began."""

    engine_at: datetime
    stamped_at: datetime | None
    """This is the last stamp that stands."""
    answered_for: datetime | None
    """This is the last moment that `--as-of` has answered for."""
    format_version: int | None


class Session(ABC):
    """A session can read anything, but writes only by appending. A query names its values as `$name`."""

    dialect: ClassVar[str]
    """This is sqlglot's name for the engine's dialect of SQL."""

    def __init__(self, clock: Callable[[], datetime], keeps_engine_time: bool = False) -> None:
        """Start a session. With `keeps_engine_time`, rows are stamped by the engine's clock, which all share."""
        self._clock = clock
        self._keeps_engine_time = keeps_engine_time
        self.is_making_a_change = False
        self.appended_to: set[str] = set()
        self.opening: Opening | None = None
        self._last_numbers: dict[tuple[str, str], int] = {}
        self._answers: dict[object, Result] | None = None

    def remember_answers(self) -> None:
        """Answer a repeated query from memory until the next append. This is sound only while no one else writes."""
        self._answers = {}

    def run(self, sql: str, **values: object) -> Result:
        if self._answers is None:
            return self._run(sql, values)
        if (question := (sql, repr(values))) not in self._answers:
            self._answers[question] = self._run(sql, values)
        return self._answers[question]

    def rows(self, sql: str, **values: object) -> list[Row]:
        return self.table(sql, **values)[1]

    def table(self, sql: str, **values: object) -> tuple[list[str], list[Row]]:
        """Run a query, and return its column names as well as its rows, since an empty result has names too."""
        headings, rows = self.run(sql, **values)
        names = [heading.lower() for heading in headings]
        return names, [dict(zip(names, row, strict=True)) for row in rows]

    def value(self, sql: str, **values: object) -> Any:
        return self.run(sql, **values)[1][0][0]

    def next(self, table: str, column: str) -> int:
        """Give the next number in a table's sequence. Writers take turns, so no other writer can take it."""
        if (sequence := (qualified(table), column)) not in self._last_numbers:
            self._last_numbers[sequence] = int(self.value(query("session.last", table=sequence[0], column=column)))
        return self._last_numbers[sequence] + 1

    def read_ahead(self, *sequences: tuple[str, str]) -> Opening:
        """Read in one statement what a transaction will need: the clocks, and some sequences by table and column."""
        wanted = list(dict.fromkeys((qualified(table), column) for table, column in sequences))
        lasts = "".join(f", ({query('session.last', table=table, column=column)})" for table, column in wanted)
        ((engine_at, stamped_at, answered_for, version, *numbers),) = self.run(query("session.opening", lasts=lasts))[1]
        self._last_numbers = dict(zip(wanted, map(int, numbers), strict=True)) | self._last_numbers
        self.opening = Opening(engine_at, stamped_at, answered_for, version)
        return self.opening

    def append(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            stamp = self._stamp(table)
            stamped: list[Row] = [{**row, **stamp} for row in rows]
            self._insert(qualified(table), stamped)
            self._note_append(table, lambda column: max(row[column] for row in stamped))

    def append_frame(self, table: str, rows: pl.DataFrame) -> None:
        if rows.height:
            self._insert_frame(qualified(table), rows.with_columns(**self._stamp(table)))
            self._note_append(table, lambda column: rows[column].max())

    def append_in_order(self, table: str, rows: pl.DataFrame, column: str) -> None:
        """Append rows in the order of a column. They go in slices, so that a large frame is never copied whole."""
        order = rows[column].arg_sort()
        for start in range(0, rows.height, _ROWS_PER_SLICE):
            self.append_frame(table, rows[order.slice(start, _ROWS_PER_SLICE)])

    def append_numbered(self, table: str, column: str, rows: pl.DataFrame) -> None:
        """Append rows, numbering them in `column` from where the table's sequence left off."""
        import polars as pl  # Read-only commands never get here.

        if rows.height:
            numbers = pl.int_range(pl.len(), dtype=pl.Int64) + self.next(table, column)
            self.append_frame(table, rows.with_columns(numbers.alias(column)))

    def discard(self) -> None:
        """Undo everything that this session has appended. It keeps the writer's lock, and may append again."""
        self._start_again()
        self.opening, self._last_numbers, self.appended_to = None, {}, set()
        vars(self).pop("_known_at", None)
        if self._answers:
            self._answers.clear()

    def up_to_date(self, view: str) -> str:
        """Give what to select from to see a view with this session's own rows, which a Dynamic Table would lack."""
        return view

    def _start_again(self) -> None:
        raise TypeError("this session has no transaction")

    def _note_append(self, table: str, highest: Callable[[str], Any]) -> None:
        self.appended_to.add(table)
        if self._answers:
            self._answers.clear()
        for (name, column), last in self._last_numbers.items():
            if name == qualified(table):
                self._last_numbers[name, column] = max(last, highest(column))

    def _stamp(self, table: str) -> dict[str, datetime]:
        """Give the stamp for a table's new rows. Every append comes here, so this is also where one is refused."""
        if qualified(table) in GUARDED_TABLES and not self.is_making_a_change:
            raise PermissionError(f"{table} may be written only by brp.changes.path.make")
        return {"known_at": self._known_at} if qualified(table) in STAMPED_TABLES else {}

    @cached_property
    def _known_at(self) -> datetime:
        """Choose this transaction's stamp, such that nothing is added to what was known at a past moment."""
        engine_at, stamped_at, answered_for, _ = self.opening or self.read_ahead()
        now, leapt = time_to_stamp(self._clock(), engine_at, self._keeps_engine_time), list[datetime]()
        if stamped_at and is_far_ahead(stamped_at, engine_at):
            moments = [moment for (moment,) in self.run(query("session.since"), moment=engine_at)[1]]
            stamped_at, leapt = without_leap(moments, engine_at) if moments else (stamped_at, [])
        stamp = next_stamp(now, stamped_at, answered_for)
        if stamp != stamped_at:
            self._insert("market_raw.moments", [{"known_at": stamp}])
        if leapt:
            self._insert("market_raw.redated_moments", [{"wrong_at": each, "known_at": stamp} for each in leapt])
        return stamp

    @abstractmethod
    def _run(self, sql: str, values: dict[str, object]) -> Result: ...

    @abstractmethod
    def frame(self, sql: str, **values: object) -> pl.DataFrame: ...

    @abstractmethod
    def columns(self, table: str) -> dict[str, bool]:
        """Name a table's columns as the engine spells them, and say of each whether it holds dates or timestamps."""

    @abstractmethod
    def select(self, sql: str) -> Result:
        """Run a user's query, which must be one SELECT that only reads."""

    @abstractmethod
    def refresh(self, *datasets: str) -> None:
        """Bring the datasets' views up to date. Call it before appending anything."""

    @abstractmethod
    def _insert(self, table: str, rows: list[Row]) -> None: ...

    @abstractmethod
    def _insert_frame(self, table: str, rows: pl.DataFrame) -> None: ...


def insert_statement(table: str, rows: list[Row]) -> tuple[str, list[object]]:
    names = list(rows[0])
    tuples = ", ".join([f"({', '.join('?' * len(names))})"] * len(rows))
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES {tuples}", [row[name] for row in rows for name in names]


@dataclass(frozen=True)
class Upgrade:
    """An upgrade is the plan that would bring a warehouse up to this release. `apply` carries it out."""

    description: str
    apply: Callable[[], list[str] | None]
    """This may give lines that say what else it had to do."""
    statements: tuple[str, ...] = ()


class Warehouse(Protocol):
    @property
    def is_embedded(self) -> bool:
        """Say whether the warehouse is a local file."""

    def is_yet_to_be_made(self) -> bool:
        """Say whether the warehouse is known to hold nothing, without opening it."""

    def identity(self) -> str:
        """Name whoever is running this process. No option or variable can supply the name."""

    def for_customer_data(self) -> Warehouse:
        """Give the same warehouse under the role that may see customer data."""

    def for_deploying(self) -> Warehouse:
        """Give the same warehouse under the role that deploys it."""

    def plan_upgrade(self) -> Upgrade:
        """Work out what `brp deploy` should do to the warehouse, changing nothing."""

    def writing(self) -> AbstractContextManager[Session]:
        """Wait for any other writer, and open a session. Commit it, or roll it back if the block raises."""

    def writing_to_outbox(self) -> AbstractContextManager[Session]:
        """Open a session that only adds to the outbox, for a caller that holds the lock of a target or a sender.

        That lock is all the order that the outbox needs, so this waits for no turn where the engine allows it.
        """

    def catch_up(self) -> None:
        """Make sure that later sessions see everything that anyone has committed by now."""

    def reading(self) -> AbstractContextManager[Session]:
        """Open a session for reading. It is never committed."""

    def rolled_back(self) -> AbstractContextManager[Session]:
        """Open a session that may write, and roll it back at the end."""

    def close_moment(self, moment: datetime) -> None:
        """Make sure that no later transaction is stamped at or before this moment, if the moment has passed."""

    def check(self) -> str:
        """Describe the warehouse, or raise if it cannot be used. This changes nothing."""

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Take the named lock, which has one holder at a time across all sessions."""
