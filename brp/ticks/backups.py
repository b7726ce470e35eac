"""Copies the local tick tables out and back in. Iceberg's metadata names absolute paths, so it is left behind."""

import json
import shutil
from pathlib import Path

import polars as pl

from brp.adapters.settings import Settings
from brp.ticks import lake
from brp.ticks.appending import write_files

_PROPERTIES = "properties.json"


def copy_out(settings: Settings, into: Path) -> None:
    """Copy each table's data files as of one commit, with the offsets of that commit. Consumers may go on meanwhile.

    The rejects come last, because a batch's rejects are stored before the commit that moves the offsets past them.
    """
    for name, table in sorted(
        lake.open_tables(settings, create=False).items(), key=lambda each: each[0] == lake.REJECTS
    ):
        (folder := into / name).mkdir(parents=True)
        with lake.named_failures():
            tasks = table.refresh().scan().plan_files()
        ours = {key: value for key, value in table.properties.items() if key.startswith("brp.")}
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
