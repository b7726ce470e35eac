"""Withdraws a replayed file's ticks, once the warehouse has recorded that change with its signatures.

They move to the table of retracted ticks, so that no other engine reads them and a past moment still has them.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import polars as pl
from pyiceberg.expressions import AlwaysTrue, EqualTo
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.manifest import DataFile
from pyiceberg.table import FileScanTask, Table, Transaction

from brp.changes.retractions import TickRetraction
from brp.core.errors import Code, PlatformError
from brp.core.settings import Settings
from brp.core.text import Row, counted, listed, minute
from brp.files import containers
from brp.ticks import sizes, spikes
from brp.ticks.appending import NEWEST, OLDEST, RETRACTIONS, between, read_stored, write_files
from brp.ticks.feeds import FEEDS, Feed
from brp.ticks.lake import RESENT, RETRACTED, VERSION, named_failures, namespace_of, open_tables, until_committed
from brp.ticks.queries import carried_out, time_bounds
from brp.ticks.replaying import extents, origin_of
from brp.ticks.rules import PLACE
from brp.ticks.storing import topics
from brp.ticks.upkeep import swap_files
from brp.warehouse.schema import query
from brp.warehouse.session import Warehouse

_VERSION = pl.col(VERSION).fill_null("")
"""The ticks that earlier formats replayed have no SHA-256, and count as one version of their file."""


@dataclass(frozen=True)
class Replay:
    """This names the ticks that one file had brought by some time. It is the subject of a retraction."""

    namespace: str
    origin: str
    source_version: str
    until: str

    @property
    def is_its_tick(self) -> pl.Expr:
        by_then = pl.col("ingested_at") <= datetime.fromisoformat(self.until)
        return (pl.col("origin") == self.origin) & (self.source_version == _VERSION) & by_then


def retraction_of(settings: Settings, path: Path, version: str | None) -> tuple[TickRetraction, list[Row]]:
    """Find the ticks that a file brought, and give the change that withdraws them, with each series' extent.

    `version`, or else the bytes at `path`, say which file of that name. A bare name will do if there was only one.
    """
    tables, origin = open_tables(settings, create=True, is_dry=True), origin_of(path, settings.kafka_fx_topic)
    columns = ("timestamp", "ingested_at", "source_version")
    with named_failures():
        parts = [
            sizes.prices(feed, rows).hstack(rows.select("ingested_at", _VERSION))
            for feed in (FEEDS if origin not in topics(settings) else ())
            for rows in read_stored(tables[feed.table], EqualTo("origin", origin), (feed.series, feed.price, *columns))
            if rows.height
        ]
    if not parts:
        remedy = "`brp ticks sql 'SELECT DISTINCT origin FROM fx_rates'` lists the files."
        raise PlatformError(Code.RUN_NOT_FOUND, f"no stored tick came from a file called {origin}", remedy)
    ticks = pl.concat(parts)
    replayed_at: dict[str, datetime] = dict(ticks.group_by("source_version").agg(pl.max("ingested_at")).rows())
    version = _chosen_version(replayed_at, path, version)
    found = extents([ticks.filter(source_version=version)])
    count, names = sum(each["ticks"] for each in found), listed(each["series"] for each in found)
    summary = f"{counted(count, 'tick')} of {names} from {origin}, {_described(version, replayed_at[version])}"
    replay = Replay(namespace_of(settings), origin, version, replayed_at[version].isoformat())
    return TickRetraction(json.dumps(asdict(replay)), summary), found


def _chosen_version(replayed_at: Mapping[str, datetime], path: Path, asked: str | None) -> str:
    is_bare_name = path == Path(path.name) and not path.exists()
    if not asked and len(replayed_at) == 1 and (is_bare_name or "" in replayed_at):
        return next(iter(replayed_at))
    asked = asked or ("" if is_bare_name else sha256(containers.read_file(path)).hexdigest())
    if chosen := [version for version in replayed_at if asked.lower().startswith(_short(version))]:
        return chosen[0]
    choices = "; ".join(_described(*each) for each in sorted(replayed_at.items()))
    cause = f"{'that version has no stored tick, and ' * bool(asked)}the ticks under that name are of {choices}"
    raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Name the one that you mean with --version.")


def _short(version: str) -> str:
    return version[:8] or "unrecorded"


def _described(version: str, replayed_at: datetime) -> str:
    return f"version {_short(version)}, replayed at {minute(replayed_at)}"


def finish_retractions(settings: Settings, warehouse: Warehouse) -> Iterator[str]:
    """Finish every retraction that has been signed, and say what that did. It is safe to stop it, or to repeat it."""
    with warehouse.reading() as session:
        signed = [(each, Replay(**json.loads(each["subject"]))) for each in session.rows(query("ticks.retractions"))]
    signed = [(each, replay) for each, replay in signed if replay.namespace == namespace_of(settings)]
    tables = open_tables(settings, create=True) if signed else {}
    for each, replay in signed:
        if not (waiting := [feed for feed in FEEDS if each["id"] not in carried_out(tables[feed.table])]):
            continue
        until_committed(tables[RESENT], partial(_forget_resends, tables[RESENT], replay))
        withdrawals = [_Withdrawal(feed, tables, each, replay) for feed in waiting]
        stayed = sum(until_committed(tables[one.feed.table], one.attempt) for one in withdrawals)
        others = f", except for {stayed:,} that another file or Kafka brought too" if stayed else ""
        yield f"The ticks of retraction {each['id']} have left the tables{others}."
        yield "That undoes no load of rates from them. See `brp show runs` and `brp show approvals` for any."


def _forget_resends(resent: Table, replay: Replay) -> None:
    if resent.scan(its := EqualTo(VERSION, replay.source_version)).count():
        resent.delete(its)


class _Split(NamedTuple):
    """These are the new files that take the place of one data file."""

    kept: list[DataFile]
    withdrawn: list[DataFile]
    ticks_that_stay: int


@dataclass
class _Withdrawal:
    """This copies a retraction's ticks of one feed to the retracted ones, and rewrites their files without them."""

    feed: Feed
    tables: Mapping[str, Table]
    retraction: Row
    replay: Replay
    _splits: dict[str, _Split | None] = field(default_factory=dict)
    """Each file is split once, since a second attempt must be quicker than a consumer."""

    def attempt(self) -> int:
        """Make the withdrawal, and count the ticks that stay."""
        table, retracted, id_ = self.tables[self.feed.table], self.tables[RETRACTED], self.retraction["id"]
        if id_ in carried_out(table):
            return 0
        old, splits = list[DataFile](), list[_Split]()
        for task in table.scan(EqualTo("origin", self.replay.origin)).plan_files():
            if (path := task.file.file_path) not in self._splits:
                self._splits[path] = self._split(table, task)
            if split := self._splits[path]:
                old.append(task.file)
                splits.append(split)
        if withdrawn := [file for split in splits for file in split.withdrawn]:
            until_committed(retracted, partial(_keep, retracted, withdrawn, f"brp.kept.{id_}.{self.feed.table}"))
        with table.transaction() as transaction:
            transaction.set_properties({RETRACTIONS: " ".join([*carried_out(table), id_])})
            if old:
                kept = [file for split in splits for file in split.kept]
                _describe_what_is_left(transaction, table, old, kept)
                swap_files(transaction, old, kept)
        return sum(split.ticks_that_stay for split in splits)

    def _split(self, table: Table, task: FileScanTask) -> _Split | None:
        """Split a file, if it has any of the replay's ticks. One that was also resent passes to whatever resent it."""
        rows = pl.DataFrame(ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue()).to_table([task]))
        if (its := rows.filter(self.replay.is_its_tick)).is_empty():
            return None
        identity, first, last = self.feed.identity, *its.select(a=pl.min("timestamp"), b=pl.max("timestamp")).row(0)
        near = between("timestamp", first.isoformat(), last.isoformat())
        columns = (*identity, *PLACE, VERSION)
        resends = pl.concat(
            [
                its.select(columns).clear(),
                *(each.select(columns) for each in read_stored(self.tables[RESENT], near, columns)),
            ]
        )
        staying = its.drop(*PLACE, VERSION).join(resends.unique(identity), on=identity, nulls_equal=True)
        withdrawn = its.join(resends, on=identity, how="anti", nulls_equal=True).with_columns(
            feed=pl.lit(self.feed.table),
            retraction_id=pl.lit(self.retraction["id"]),
            retracted_at=self.retraction["retracted_at"],
        )
        kept = pl.concat([rows.filter(~self.replay.is_its_tick), staying], how="diagonal")
        return _Split(write_files(table, kept), write_files(self.tables[RETRACTED], withdrawn), staying.height)


def _describe_what_is_left(transaction: Transaction, table: Table, old: list[DataFile], kept: list[DataFile]) -> None:
    """Set a table's oldest and newest times afresh. The next batch then reads its recent ticks again."""
    gone = {file.file_path for file in old}
    left = [*kept, *(task.file for task in table.scan().plan_files() if task.file.file_path not in gone)]
    times = [time for file in left for time in time_bounds(table, file)]
    extremes = {OLDEST: min(times).isoformat(), NEWEST: max(times).isoformat()} if times else {}
    transaction.remove_properties(*(table.properties.keys() & {OLDEST, NEWEST, spikes.RECENT}) - extremes.keys())
    transaction.set_properties(extremes)


def _keep(retracted: Table, files: list[DataFile], mark: str) -> None:
    """Append files to the retracted ticks, unless the property `mark` shows that an earlier attempt has."""
    if mark not in retracted.properties:
        with retracted.transaction() as transaction:
            swap_files(transaction.set_properties({mark: "true"}), [], files)
