"""Withdraws a replayed file's ticks, once the warehouse has recorded that change with its signatures.

They move to the table of retracted ticks, so that no other engine reads them and a past moment still has them.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import partial
from hashlib import sha256
from pathlib import Path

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
from brp.rates.snapshots import loaded_providers
from brp.sources.registry import TICKS
from brp.ticks import sizes, spikes
from brp.ticks.appending import NEWEST, OLDEST, RETRACTIONS, read_stored, write_files
from brp.ticks.feeds import FEEDS
from brp.ticks.lake import RETRACTED, named_failures, open_tables, until_committed
from brp.ticks.queries import carried_out, time_bounds
from brp.ticks.replaying import extents, origin_of
from brp.ticks.storing import topics
from brp.ticks.upkeep import swap_files
from brp.warehouse.schema import query
from brp.warehouse.session import Warehouse

_VERSION = pl.col("source_version").fill_null("")
"""The ticks that earlier formats replayed have no SHA-256, and count as one version of their file."""


@dataclass(frozen=True)
class Replay:
    """This names the ticks that one file had brought by some time. It is the subject of a retraction."""

    origin: str
    source_version: str
    until: str

    @property
    def is_its_tick(self) -> pl.Expr:
        by_then = pl.col("ingested_at") <= datetime.fromisoformat(self.until)
        return (pl.col("origin") == self.origin) & (self.source_version == _VERSION) & by_then


def retraction_of(settings: Settings, path: Path, version: str | None) -> tuple[TickRetraction, list[Row]]:
    """Find the ticks that a file brought, and give the change that withdraws them, with each series' extent.

    If several files of its name were replayed, `version` or else the bytes at `path` say which.
    """
    tables, origin = open_tables(settings, create=True), origin_of(path, settings.kafka_fx_topic)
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
    summary = f"{counted(count, 'tick')} of {names} from {origin}, replayed at {minute(replayed_at[version])}"
    return TickRetraction(json.dumps(asdict(Replay(origin, version, replayed_at[version].isoformat()))), summary), found


def _chosen_version(replayed_at: Mapping[str, datetime], path: Path, asked: str | None) -> str:
    names = {version[:8] or "unrecorded": version for version in replayed_at}
    if not asked and len(names) == 1:
        return next(iter(replayed_at))
    with suppress(PlatformError):
        asked = asked or sha256(containers.read_file(path)).hexdigest()
    if chosen := [version for name, version in names.items() if (asked or "").lower().startswith(name)]:
        return chosen[0]
    choices = ", ".join(f"{name} (replayed at {minute(replayed_at[version])})" for name, version in names.items())
    raise PlatformError(Code.FILE_AMBIGUOUS, f"the files of that name are {choices}", "Name one with --version.")


def carry_out(settings: Settings, warehouse: Warehouse) -> Iterator[str]:
    """Finish every retraction that has been signed, and say what that did. It is safe to stop it, or to repeat it."""
    with warehouse.reading() as session:
        signed, has_rates = session.rows(query("ticks.retractions")), TICKS.provider_id in loaded_providers(session)
    tables = open_tables(settings, create=True) if signed else {}
    for each in signed:
        waiting = [feed for feed in FEEDS if each["id"] not in carried_out(tables[feed.table])]
        for feed in waiting:
            until_committed(tables[feed.table], _Withdrawal(tables[feed.table], tables[RETRACTED], each).attempt)
        if waiting:
            yield f"The ticks of retraction {each['id']} have left the tables."
        if waiting and has_rates:
            yield "A rate that was loaded from them stays until its load is undone. `brp show runs` lists the loads."


@dataclass
class _Withdrawal:
    """This copies a retraction's ticks of one feed to the retracted ones, and rewrites their files without them."""

    table: Table
    retracted: Table
    retraction: Row
    _splits: dict[str, tuple[list[DataFile], list[DataFile]]] = field(default_factory=dict)
    """These are the kept and the withdrawn part of each file. A second attempt must be quicker than a consumer."""

    def attempt(self) -> None:
        table, id_, replay = self.table, self.retraction["id"], Replay(**json.loads(self.retraction["subject"]))
        if id_ in carried_out(table):
            return
        old, kept, withdrawn = list[DataFile](), list[DataFile](), list[DataFile]()
        for task in table.scan(EqualTo("origin", replay.origin)).plan_files():
            if (path := task.file.file_path) not in self._splits:
                self._splits[path] = self._split(task, replay)
            if self._splits[path][1]:
                old, kept, withdrawn = (
                    [*old, task.file],
                    kept + self._splits[path][0],
                    withdrawn + self._splits[path][1],
                )
        if withdrawn:
            until_committed(
                self.retracted, partial(_keep, self.retracted, withdrawn, f"brp.kept.{id_}.{table.name()[-1]}")
            )
        with table.transaction() as transaction:
            transaction.set_properties({RETRACTIONS: " ".join([*carried_out(table), id_])})
            if old:
                _describe_what_is_left(transaction, table, old, kept)
                swap_files(transaction, old, kept)

    def _split(self, task: FileScanTask, replay: Replay) -> tuple[list[DataFile], list[DataFile]]:
        table = self.table
        rows = pl.DataFrame(ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue()).to_table([task]))
        withdrawn = rows.filter(replay.is_its_tick).with_columns(
            feed=pl.lit(table.name()[-1]),
            retraction_id=pl.lit(self.retraction["id"]),
            retracted_at=self.retraction["retracted_at"],
        )
        kept = write_files(table, rows.filter(~replay.is_its_tick)) if withdrawn.height else []
        return kept, write_files(self.retracted, withdrawn)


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
