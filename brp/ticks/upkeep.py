"""Keeps a table small and quick, and copies the local tables out and back in.

Each change is one commit that yields to any writer that got in first. A copy leaves Iceberg's metadata behind, since
that names absolute paths.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType
from pyiceberg.expressions import AlwaysTrue, LessThan
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO
from pyiceberg.manifest import DataFile
from pyiceberg.table import FileScanTask, Table, Transaction

from brp.core.settings import Settings
from brp.ticks import lake
from brp.ticks.appending import write_files
from brp.ticks.lake import TIME_COLUMNS, named_failures, until_committed

ORPHAN_GRACE = timedelta(days=1)
"""An unused file is kept this long, since a younger one may belong to a commit that is still under way."""
_ROWS_PER_FILE = 1_000_000
_ORPHANS_IN_A_BATCH, _DELETIONS_AT_ONCE = 1000, 16
_OF_S3_TABLES = "--table-s3"
"""The bucket of a table in Amazon S3 Tables ends so. It cannot be listed, and the service removes its orphans."""

_PROPERTIES = "properties.json"


def compact(table: Table, least_files: int) -> int:
    """Merge each partition's small files, and return how many fewer files there are."""
    fewer = 0
    with named_failures():
        table.refresh()
        for tasks in _small_files(table):
            if len(tasks) >= least_files:
                rows = pl.DataFrame(ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue()).to_table(tasks))
                merged = write_files(table, rows.sort(TIME_COLUMNS[table.name()[-1]], maintain_order=True))
                swap = partial(_swap, table, [task.file for task in tasks], merged)
                fewer += len(tasks) - len(merged) if until_committed(table, swap) else 0
    return fewer


def delete_before(table: Table, moment: datetime) -> int:
    """Delete the rows from before the UTC day of `moment`, and count them. Deleting whole days rewrites no file."""
    cutoff = moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)

    def attempt() -> int:
        is_old = LessThan(TIME_COLUMNS[table.name()[-1]], cutoff.isoformat())
        old = [task.file for task in table.scan(is_old).plan_files()]
        return sum(file.record_count for file in old) if old and _swap(table, old, []) else 0

    return until_committed(table, attempt)


def expire_snapshots(table: Table, life: timedelta) -> int:
    """Expire the untagged snapshots that were replaced at least `life` ago, and return how many."""

    def attempt() -> int:
        cutoff = (datetime.now(UTC) - life).timestamp() * 1000
        kept = {reference.snapshot_id for reference in table.refs().values()}
        old = sorted(
            (each for each in table.snapshots() if each.timestamp_ms <= cutoff),
            key=lambda each: each.sequence_number or 0,
        )
        if ids := [each.snapshot_id for each in old[:-1] if each.snapshot_id not in kept]:
            table.maintenance.expire_snapshots().by_ids(ids).commit()
        return len(ids)

    return until_committed(table, attempt)


def remove_orphans(table: Table) -> int:
    """Delete the old files under the table that nothing refers to. Expiring a snapshot deletes none.

    They are deleted in batches as they are found, so a run that is cut short has still done some good.
    """
    assert isinstance(table.io, PyArrowFileIO)
    scheme, host, folder = table.io.parse_location(table.location())
    if host.endswith(_OF_S3_TABLES):
        return 0
    with named_failures(), ThreadPoolExecutor(_DELETIONS_AT_ONCE) as pool:
        system, cutoff, removed = table.io.fs_by_scheme(scheme, host), datetime.now(UTC) - ORPHAN_GRACE, 0
        in_use = {location.rpartition("/")[2] for location in _referred_to(table.refresh())}
        orphans = (
            each.path for each in _listed(system, folder) if each.mtime < cutoff and each.base_name not in in_use
        )
        while batch := list(islice(orphans, _ORPHANS_IN_A_BATCH)):
            removed += len(list(pool.map(system.delete_file, batch)))
    return removed


def _listed(system: FileSystem, folder: str) -> Iterator[FileInfo]:
    """Yield the files under a folder, with only one folder's listing in memory for each level."""
    for each in system.get_file_info(FileSelector(folder, allow_not_found=True)):
        yield from _listed(system, each.path) if each.type == FileType.Directory else [each]


def _small_files(table: Table) -> Iterator[list[FileScanTask]]:
    """Group each partition's small files so that every group fits in one merged file."""
    groups: dict[str, list[list[FileScanTask]]] = defaultdict(lambda: [[]])
    for task in sorted(table.scan().plan_files(), key=lambda task: task.file.record_count):
        if task.file.record_count < _ROWS_PER_FILE / 2:
            bins = groups[repr(task.file.partition)]
            if sum(each.file.record_count for each in (*bins[-1], task)) > _ROWS_PER_FILE:
                bins.append([])
            bins[-1].append(task)
    return (tasks for bins in groups.values() for tasks in bins)


def _swap(table: Table, old: list[DataFile], new: list[DataFile]) -> bool:
    """Replace the old files with the new in one commit, and say whether that was done.

    It does nothing if another writer has already replaced an old file, whose rows would then be stored twice.
    """
    if {file.file_path for file in old} - {task.file.file_path for task in table.scan().plan_files()}:
        return False
    with table.transaction() as transaction:
        swap_files(transaction, old, new)
    return True


def swap_files(transaction: Transaction, old: Iterable[DataFile], new: Iterable[DataFile]) -> None:
    with transaction.update_snapshot().overwrite() as overwrite:
        for file in old:
            overwrite.delete_data_file(file)
        for file in new:
            overwrite.append_data_file(file)


def _referred_to(table: Table) -> Iterator[str]:
    """Yield the location of every file that the table uses. Each name has a UUID, so names alone tell them apart."""
    metadata = table.metadata
    yield from (table.metadata_location, *(entry.metadata_file for entry in metadata.metadata_log))
    yield from (each.statistics_path for each in (*metadata.statistics, *metadata.partition_statistics))
    yield from (snapshot.manifest_list for snapshot in metadata.snapshots)
    for path, manifest in {m.manifest_path: m for each in metadata.snapshots for m in each.manifests(table.io)}.items():
        yield from (path, *(entry.data_file.file_path for entry in manifest.fetch_manifest_entry(table.io)))


def copy_out(settings: Settings, into: Path) -> None:
    """Copy each table's data files as of one commit, with the offsets of that commit. Consumers may go on meanwhile.

    The feeds' tables come first, because a rejected or retracted tick is stored before its feed's table moves on.
    """
    for name, table in lake.open_tables(settings, create=False).items():
        (folder := into / name).mkdir(parents=True)
        with lake.named_failures():
            tasks = table.refresh().scan().plan_files()
        ours = {
            key: value for key, value in table.properties.items() if key.startswith("brp.") and key != lake.ENVIRONMENT
        }
        (folder / _PROPERTIES).write_text(json.dumps(ours))
        for number, task in enumerate(tasks):
            shutil.copyfile(task.file.file_path.removeprefix("file://"), folder / f"{number}.parquet")


def copy_in(settings: Settings, source: Path) -> None:
    """Make the tables afresh, each with its rows and its offsets in one commit."""
    for name, table in lake.open_tables(settings, create=True).items():
        if not (folder := source / name).is_dir():
            continue
        with lake.named_failures(), table.transaction() as transaction:
            with transaction.update_snapshot().fast_append() as append:
                for file in folder.glob("*.parquet"):
                    for data_file in write_files(table, pl.read_parquet(file, glob=False)):
                        append.append_data_file(data_file)
            transaction.set_properties(json.loads((folder / _PROPERTIES).read_text()))
