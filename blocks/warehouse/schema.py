"""What a warehouse of this release holds, on either engine: numbered migrations, and one file for each view."""

import hashlib
import re
from functools import cache

from blocks.warehouse.statements import read_folder
from domain.errors import Code, PlatformError

LEDGER = "market_raw.schema_migrations"
CREATE_LEDGER = [
    "CREATE SCHEMA IF NOT EXISTS market_raw",
    f"CREATE TABLE IF NOT EXISTS {LEDGER} (step BIGINT NOT NULL, version BIGINT NOT NULL, views VARCHAR NOT NULL)",
]
LATEST_STEP = f"SELECT step, version, views FROM {LEDGER} ORDER BY step DESC LIMIT 1"

Step = tuple[int, int, str]
"""A row of the ledger: its number, how many migrations are applied, and the checksum of the views."""
EMPTY: Step = (0, 0, "")


@cache
def migrations() -> list[list[str]]:
    """Each one's statements."""
    texts = (re.sub(r"(?m)^\s*--.*\n", "", text) for text in read_folder("migrations").values())
    return [[statement.strip() for statement in text.split(";") if statement.strip()] for text in texts]


@cache
def views() -> dict[str, str]:
    """Each one's query by its qualified name, in the order of creation."""
    return {file.partition("_")[2]: select.strip() for file, select in read_folder("views").items()}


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
