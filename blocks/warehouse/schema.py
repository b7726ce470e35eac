"""Brings a warehouse's tables and views up to this release."""

import hashlib

from duckdb import DuckDBPyConnection

from blocks.warehouse.statements import read_folder
from domain.errors import Code, PlatformError

_LEDGER = """
CREATE SCHEMA market_raw;
CREATE TABLE market_raw.schema_migrations (step BIGINT NOT NULL, version BIGINT NOT NULL, views VARCHAR NOT NULL);
CREATE TABLE market_raw.refusals (message VARCHAR);
"""
_TABLES = "SELECT table_name FROM duckdb_tables() WHERE schema_name = 'market_raw' AND table_name <> 'refusals'"
_LATEST = "SELECT step, version, views FROM market_raw.schema_migrations ORDER BY step DESC LIMIT 1"
# These stop TRUNCATE and MERGE as well.
_TRIGGER = """
CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON market_raw.{table} FOR EACH STATEMENT
INSERT INTO market_raw.refusals SELECT error('market_raw.{table} is append-only')
"""


def migrate(connection: DuckDBPyConnection) -> None:
    """Apply the migrations that are missing and define the views afresh, all in one transaction."""
    migrations, views = list(read_folder("migrations").values()), read_folder("views")
    checksum = hashlib.sha256(repr(views).encode()).hexdigest()
    guarded = _tables(connection)
    step, version, defined = connection.execute(_LATEST).fetchall()[0] if guarded else (0, 0, "")
    if version > len(migrations):
        cause = f"the warehouse has format {version}, and this release knows formats up to {len(migrations)}"
        raise PlatformError(Code.WAREHOUSE_TOO_NEW, cause)
    if (version, defined) == (len(migrations), checksum):
        return

    connection.begin()
    if not guarded:
        connection.execute(_LEDGER)
    for migration in migrations[version:]:
        connection.execute(_in_duckdb(migration))
    for table in _tables(connection) - guarded:
        for verb in ("update", "delete"):
            connection.execute(_TRIGGER.format(table=table, verb=verb))
    for file, select in views.items():
        connection.execute(f"CREATE OR REPLACE VIEW {file.partition('_')[2]} AS {_in_duckdb(select)}")
    record = "INSERT INTO market_raw.schema_migrations VALUES (?, ?, ?)"
    connection.execute(record, [step + 1, len(migrations), checksum])
    connection.commit()


def _tables(connection: DuckDBPyConnection) -> set[str]:
    return {name for (name,) in connection.execute(_TABLES).fetchall()}


def _in_duckdb(snowflake_sql: str) -> str:
    import sqlglot  # Slow to import, and needed only on an upgrade.

    return ";\n".join(sqlglot.transpile(snowflake_sql, read="snowflake", write="duckdb", comments=False))
