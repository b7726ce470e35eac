"""Reads the SQL files, and keeps the ledger of the numbered migrations that have been applied."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from brp.core.errors import Code, PlatformError
from brp.datasets.catalogue import DATASETS

_FILE_NAMES = {
    "migrations": r"[0-9]{3}_[a-z0-9_]+\.sql",
    "views": r"[0-9]{2}_[a-z_]+\.[a-z0-9_]+\.sql",
    "queries": r"[a-z0-9_]+\.sql",
}

LEDGER = "market_raw.schema_migrations"
CHECKSUMS = "market_raw.migration_checksums"
CREATE_LEDGER = [
    "CREATE SCHEMA IF NOT EXISTS market_raw",
    f"CREATE TABLE IF NOT EXISTS {LEDGER} (step BIGINT NOT NULL, version BIGINT NOT NULL, views VARCHAR NOT NULL)",
    f"CREATE TABLE IF NOT EXISTS {CHECKSUMS} (version BIGINT NOT NULL, checksum VARCHAR NOT NULL)",
]
APPLIED = f"SELECT version, checksum FROM {CHECKSUMS}"
LATEST_STEP = f"SELECT step, version, views FROM {LEDGER} ORDER BY step DESC LIMIT 1"

Step = tuple[int, int, str]
"""A step is a row of the ledger: its number, how many migrations are applied, and a checksum of all definitions."""
EMPTY: Step = (0, 0, "")

_STAMPED = "runs retractions order_changes withdrawn_rows fx_snapshots bkbm_days overrides decisions changes"
_STAMPED += " period_closes policies fx_boards suspensions"
STAMPED_TABLES = frozenset(f"market_raw.{name}" for name in (*DATASETS, *_STAMPED.split()))
"""A session stamps each new row of these tables with `known_at`, the time at which it became known."""

_GUARDED = "holds decisions changes retractions withdrawn_rows overrides order_changes period_closes period_close_rates"
_GUARDED += " policies restores fx_snapshots fx_snapshot_rates confirmations hold_witnesses"
_GUARDED += " fx_boards fx_board_rates suspensions override_sides"
GUARDED_TABLES = frozenset(
    [f"market_raw.{name}" for name in (*DATASETS, *(f"held_{name}" for name in DATASETS), *_GUARDED.split())]
    + ["governance_meta.config_versions"]
)
"""These tables hold rates and decisions, so a session adds to them only while `brp.changes.path` is making a change."""


@cache
def read_folder(folder: str) -> dict[str, str]:
    """Read each file's text, by its name without `.sql`, in order. A stray file, such as a backup, is left out.

    Each package keeps its own files in its `sql` folder.
    """
    places = [package / "sql" / folder for package in files("brp").iterdir()]
    entries = sorted((entry for place in places if place.is_dir() for entry in place.iterdir()), key=lambda e: e.name)
    return {
        entry.name.removesuffix(".sql"): entry.read_text("utf-8")
        for entry in entries
        if re.fullmatch(_FILE_NAMES[folder], entry.name)
    }


def query(name: str, /, **identifiers: str) -> str:
    """Give the query called `file.name`, with its identifiers filled in.

    Identifiers come from the datasets' declarations. Values must be bound when the query is run, never pasted in.
    """
    return _queries()[name].format(**identifiers)


@cache
def _queries() -> dict[str, str]:
    queries: dict[str, str] = {}
    for file, text in read_folder("queries").items():
        _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
        queries |= {f"{file}.{name}": sql.strip() for name, sql in zip(parts[::2], parts[1::2], strict=True)}
    return queries


@cache
def migrations() -> list[str]:
    """Read each migration's text. The files must be numbered from 001, with no gap and no repeat."""
    files = read_folder("migrations")
    for expected, name in enumerate(files, 1):
        if int(name[:3]) != expected:
            raise PlatformError(Code.MIGRATION_CHANGED, f"{name}.sql stands where migration {expected} should")
    return list(files.values())


def pending_statements(applied: Mapping[int, str]) -> list[str]:
    """List the statements of each migration that has no recorded checksum, and then one that records it.

    Format 1 recorded no checksums, so its migrations run again, which is safe. A migration whose checksum differs
    from the recorded one is refused.
    """
    from brp.warehouse.dialect import split

    pending = []
    for version, text in enumerate(migrations(), 1):
        if version not in applied:
            pending += [*split(text), f"INSERT INTO {CHECKSUMS} VALUES ({version}, '{checksum(text)}')"]
        elif applied[version] != checksum(text):
            raise PlatformError(Code.MIGRATION_CHANGED, f"migration {version} is not the one that this warehouse had")
    return pending


@cache
def tables() -> list[str]:
    """Name every table that the migrations create."""
    from brp.warehouse.dialect import created_table, split

    return [name for text in migrations() for statement in split(text) if (name := created_table(statement))]


def qualified(table: str) -> str:
    return table if "." in table else f"market_raw.{table}"


def checksum(definitions: object) -> str:
    return hashlib.sha256(repr(definitions).encode()).hexdigest()


def refuse_if_newer(version: int) -> None:
    if version > len(migrations()):
        cause = f"the warehouse has format {version}, and this release knows formats up to {len(migrations())}"
        raise PlatformError(Code.WAREHOUSE_TOO_NEW, cause)
