"""What a warehouse of this release holds, on either engine: numbered migrations, and one file for each view."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import cache

from blocks.warehouse.statements import query, read_folder
from domain.datasets.views import VIEWS
from domain.errors import Code, PlatformError
from domain.serving.order import SERIES_FIELDS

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
"""A row of the ledger: its number, how many migrations are applied, and the checksum of the views."""
EMPTY: Step = (0, 0, "")
_FIRST_ABOVE_LAYERS = "10"
"""Views that are numbered from here on may read the `live_` and `served_` view of each dataset."""


@cache
def migrations() -> list[list[str]]:
    """Read each migration's statements. The files must be numbered from 001, with no gap and no repeat."""
    files = read_folder("migrations")
    for expected, name in enumerate(files, 1):
        if int(name[:3]) != expected:
            raise PlatformError(Code.MIGRATION_CHANGED, f"{name}.sql stands where migration {expected} should")
    texts = (re.sub(r"(?m)^\s*--.*\n", "", text) for text in files.values())
    return [[statement.strip() for statement in text.split(";") if statement.strip()] for text in texts]


def pending_statements(applied: Mapping[int, str]) -> list[str]:
    """List the statements of each migration that has no recorded checksum, and then one that records it.

    Format 1 recorded no checksums, so its migrations run again, which is safe. A migration whose checksum differs
    from the recorded one is refused.
    """
    pending = []
    for version, statements in enumerate(migrations(), 1):
        if version not in applied:
            pending += [*statements, f"INSERT INTO {CHECKSUMS} VALUES ({version}, '{checksum(statements)}')"]
        elif applied[version] != checksum(statements):
            raise PlatformError(Code.MIGRATION_CHANGED, f"migration {version} is not the one that this warehouse had")
    return pending


@cache
def views() -> dict[str, str]:
    """Give each view's query by its qualified name, in the order of creation."""
    below, above = dict[str, str](), dict[str, str]()
    for file, select in read_folder("views").items():
        number, _, name = file.partition("_")
        (below if number < _FIRST_ABOVE_LAYERS else above)[name] = select.strip()
    return below | dict(_layers()) | above


def _layers() -> Iterator[tuple[str, str]]:
    """Define, for each dataset, the view of its rows that still count and the view of those that may be served."""
    for dataset in VIEWS:
        live = f"market_raw.live_{dataset}"
        yield live, query("layers.live", dataset=dataset)
        yield f"market_raw.served_{dataset}", _served(dataset, live)
    yield "market_raw.served_fx_candidates", _served("fx_spot", "market_raw.fx_candidates")


def _served(dataset: str, rows: str) -> str:
    fields = ", ".join(SERIES_FIELDS[dataset])
    series = f"LEAST({fields}) || '/' || GREATEST({fields})" if len(SERIES_FIELDS[dataset]) == 2 else fields
    return query("layers.served", dataset=dataset, rows=rows, series=series)


@cache
def tables() -> dict[str, str]:
    """Each one's definition by its qualified name."""
    creations = (re.match(r"CREATE TABLE IF NOT EXISTS (\S+)", text) for each in migrations() for text in each)
    return {found[1]: found.string for found in creations if found}


@cache
def stamped_tables() -> frozenset[str]:
    """Those whose rows say when they became known."""
    return frozenset(name for name, definition in tables().items() if "known_at TIMESTAMP" in definition)


def qualified(table: str) -> str:
    return table if "." in table else f"market_raw.{table}"


def checksum(definitions: object) -> str:
    return hashlib.sha256(repr(definitions).encode()).hexdigest()


def refuse_if_newer(version: int) -> None:
    if version > len(migrations()):
        cause = f"the warehouse has format {version}, and this release knows formats up to {len(migrations())}"
        raise PlatformError(Code.WAREHOUSE_TOO_NEW, cause)
