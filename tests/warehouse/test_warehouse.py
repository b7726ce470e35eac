from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from brp.bootstrap import bootstrap
from brp.changes.loading import normalise, store
from brp.sources.ecb import ECB
from brp.sources.fetching import fetch
from brp.sources.planning import Job
from tests.fixtures.files import MONDAY


@pytest.fixture
def path(brp):
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    return brp.folder / "home/warehouse.duckdb"


def test_the_engine_refuses_to_change_or_remove_any_row(path):
    with duckdb.connect(path) as connection:
        tables = connection.sql(
            "SELECT schema_name || '.' || table_name, ANY_VALUE(column_name) "
            "FROM duckdb_columns() JOIN duckdb_tables() USING (schema_name, table_name) "
            "WHERE table_name <> 'refusals' GROUP BY 1"
        ).fetchall()
        assert len(tables) > 10
        for table, column in tables:
            for statement in (f"UPDATE {{}} SET {column} = {column}", "DELETE FROM {}", "TRUNCATE {}"):
                with pytest.raises(duckdb.Error, match="append-only"):
                    connection.execute(statement.format(table))


def test_a_warehouse_from_a_later_release_is_left_alone(brp, path):
    with duckdb.connect(path) as connection:
        connection.execute("INSERT INTO market_raw.schema_migrations VALUES (99, 99, '')")
    brp("show", "fx").failed("WAREHOUSE_TOO_NEW")


def test_a_damaged_warehouse_is_named_and_not_replaced(brp, path):
    path.write_bytes(b"not a database" * 1000)
    brp("ingest", "ecb", brp.file(MONDAY)).failed("WAREHOUSE_FAILED")
    assert path.read_bytes() == b"not a database" * 1000


def test_a_load_that_fails_halfway_leaves_no_rate(brp, monkeypatch):
    monkeypatch.setattr("brp.changes.storing.record_snapshot", lambda *_: 1 / 0)
    brp("ingest", "ecb", brp.file(MONDAY)).failed("INTERNAL_ERROR")
    assert brp.sql("SELECT COUNT(*) FROM market_raw.fx_spot") == [(0,)]
    assert [run["status"] for run in brp.show("runs")] == ["failed"]


def test_loads_at_once_store_each_rate_once(brp):
    platform = bootstrap()
    job = Job(ECB, brp.file(MONDAY))
    publication = normalise(platform.loader, fetch(job, platform.loader.fetch_context))
    with ThreadPoolExecutor(4) as pool:
        loads = list(pool.map(lambda _: store(platform.loader, job, publication), range(4)))
    assert sorted(load.counts[0].stored for load in loads) == [0, 0, 0, 3]
