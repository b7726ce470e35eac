"""Writes the statements that bring a Snowflake database up to this release: tables, Dynamic Tables and grants."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import duckdb

from brp.core.settings import Settings
from brp.datasets.catalogue import DATASETS
from brp.datasets.dataset import Dataset
from brp.warehouse import schema
from brp.warehouse.embedded import migrate
from brp.warehouse.views import views

_CHOICE = ("retractions", "order_changes", "withdrawn_rows")
"""New rows in these tables can change which rates any dataset serves."""

CUSTOMERS = "risk_customer"
STAGES = ["CREATE STAGE IF NOT EXISTS market_raw.loads", f"CREATE STAGE IF NOT EXISTS {CUSTOMERS}.loads"]
_SHARED_WITH_CUSTOMERS = ("market_raw.turns", "market_raw.outbox", "market_raw.outbox_marks")
"""The customer role may also write these tables, so that categorisation can take its lock and use the outbox."""
_PUBLISHED_SCHEMAS = ("market", "governance_meta")
_TYPES = {"TIMESTAMP WITH TIME ZONE": "TIMESTAMP_LTZ", "HUGEINT": "BIGINT"}


@dataclass(frozen=True)
class DynamicTable:
    view: str
    """This names the view whose query fills the table. If their names differ, the view selects from the table."""
    mode: str
    lag: str
    cluster_by: str
    after: tuple[str, ...]
    """New rows in these tables change the Dynamic Table, so it is refreshed as soon as they are committed."""

    @property
    def name(self) -> str:
        return self.view.replace(".v_", ".")

    @property
    def resume_and_refresh(self) -> list[str]:
        """Give the statements that start the table and prove that it works.

        A clone's Dynamic Tables start suspended, as do ones that have failed five times.
        """
        return [f"ALTER DYNAMIC TABLE {self.name} {verb}" for verb in ("RESUME", "REFRESH")]

    @property
    def follows(self) -> set[str]:
        return set(map(schema.qualified, self.after))


def _of_dataset(dataset: Dataset) -> DynamicTable:
    refresh = dataset.refresh
    after = (dataset.name, *refresh.also_after, *_CHOICE)
    return DynamicTable(dataset.view, mode=refresh.mode, lag=refresh.lag, cluster_by=refresh.cluster_by, after=after)


DYNAMIC_TABLES = {
    **{name: _of_dataset(dataset) for name, dataset in DATASETS.items()},
    "quality": DynamicTable(
        view="governance_meta.daily_quality_summary",
        mode="FULL",
        lag="1 hour",
        cluster_by="summary_date",
        after=("governance_meta.quality_runs",),
    ),
}


@dataclass(frozen=True)
class Names:
    """These names are pasted into statements. The settings have checked that they are plain identifiers."""

    database: str
    warehouse: str
    ingest_role: str
    reader_role: str
    customer_role: str | None = None
    customer_reader_role: str | None = None


def names_of(settings: Settings) -> Names:
    """Take the names from the settings. A missing one gets a placeholder, so that a dry run can still be shown."""
    return Names(
        database=settings.snowflake_database or "<BRP_SNOWFLAKE_DATABASE>",
        warehouse=settings.snowflake_warehouse or "<BRP_SNOWFLAKE_WAREHOUSE>",
        ingest_role=settings.snowflake_role or "<BRP_SNOWFLAKE_ROLE>",
        reader_role=settings.snowflake_reader_role or f"BRP_{settings.env.upper()}_READER",
        customer_role=settings.snowflake_customer_role,
        customer_reader_role=settings.snowflake_customer_reader_role,
    )


def upgrade(names: Names, latest: schema.Step, applied: Mapping[int, str]) -> list[str]:
    """List the statements that bring a database up to this release.

    Views are replaced only if a definition has changed, since replacing them rebuilds the Dynamic Tables.
    """
    step, version, defined = latest
    schema.refuse_if_newer(version)
    wanted = len(schema.migrations()), checksum(names.warehouse)
    if (version, defined) == wanted:
        refreshes = (statement for table in DYNAMIC_TABLES.values() for statement in table.resume_and_refresh)
        return [*STAGES, *refreshes, *_grants(names)]  # A clone has no stage.
    return [
        *schema.CREATE_LEDGER,
        *schema.pending_statements(applied),
        *STAGES,
        *_definitions(names.warehouse),
        *_grants(names),
        f"INSERT INTO {schema.LEDGER} VALUES ({step + 1}, {wanted[0]}, '{wanted[1]}')",
    ]


def checksum(warehouse: str) -> str:
    return schema.checksum((schema.migrations(), views(), DYNAMIC_TABLES, warehouse.upper()))


def _definitions(warehouse: str) -> Iterator[str]:
    dynamic = {table.view: table for table in DYNAMIC_TABLES.values()}
    for view, select in views().items():
        yield from replacement(dynamic[view], warehouse) if view in dynamic else [_view(view, select)]


def replacement(table: DynamicTable, warehouse: str) -> Iterator[str]:
    """Yield the statements that make a Dynamic Table afresh, with its view. They keep its grants."""
    yield (
        f"CREATE OR REPLACE DYNAMIC TABLE {table.name} (\n    {_columns()[table.view]}\n)\n"
        f"TARGET_LAG = '{table.lag}' WAREHOUSE = {warehouse} REFRESH_MODE = {table.mode}\n"
        f"CLUSTER BY ({table.cluster_by}) COPY GRANTS AS\n{views()[table.view]}"
    )
    if table.name != table.view:
        yield _view(table.view, f"SELECT * FROM {table.name}")


def _view(name: str, select: str) -> str:
    return f"CREATE OR REPLACE VIEW {name} COPY GRANTS AS\n{select}"


def stage_for(table: str) -> str:
    return f"{CUSTOMERS if table.startswith(CUSTOMERS) else 'market_raw'}.loads"


def _grants(names: Names) -> Iterator[str]:
    """Yield the GRANT statements of every role.

    A writing role may read and insert, and the ingest role may also refresh. A reading role sees only views. Customer
    data has its own writing and reading roles.
    """
    (rate_views, customer_views), (tables, customer_tables) = _by_owner(views()), _by_owner(schema.tables())
    published = [name for name in rate_views if name.partition(".")[0] in _PUBLISHED_SCHEMAS]
    dynamic = sorted(table.name for table in DYNAMIC_TABLES.values())
    for role, readable, writable in (
        (names.ingest_role, rate_views, tables),
        (names.reader_role, published, []),
        (names.customer_role, customer_views, [*customer_tables, *_SHARED_WITH_CUSTOMERS]),
        (names.customer_reader_role, customer_views, []),
    ):
        schemas = sorted({name.partition(".")[0] for name in (*readable, *writable)})
        grants = [f"USAGE ON DATABASE {names.database}", *(f"USAGE ON SCHEMA {each}" for each in schemas)]
        if writable:
            grants += [f"READ, WRITE ON STAGE {stage_for(writable[0])}", f"SELECT ON TABLE {schema.LEDGER}"]
        grants += [f"SELECT, INSERT ON TABLE {name}" for name in writable]
        grants += [f"OPERATE ON DYNAMIC TABLE {name}" for name in dynamic if writable is tables]
        grants += [f"SELECT ON {'DYNAMIC TABLE' if name in dynamic else 'VIEW'} {name}" for name in readable]
        yield from (f"GRANT {grant} TO ROLE {role}" for grant in grants if role)


def _by_owner(names: Collection[str]) -> tuple[list[str], list[str]]:
    """Split tables or views into those that hold rates and those that hold customer data, in that order."""
    own = [name for name in names if name.startswith(CUSTOMERS)]
    return [name for name in names if name not in own], own


@cache
def _columns() -> dict[str, str]:
    """Spell out each Dynamic Table's columns, as clustering requires, by asking DuckDB about the same query."""
    with duckdb.connect(":memory:") as connection:
        migrate(connection)
        described = {t.view: connection.execute(f"DESCRIBE {t.view}").fetchall() for t in DYNAMIC_TABLES.values()}
    return {
        view: ",\n    ".join(f"{name} {_TYPES.get(kind, kind).replace('DECIMAL', 'NUMBER')}" for name, kind, *_ in rows)
        for view, rows in described.items()
    }
