"""A slow reader of the embedded warehouse never holds up a writer, and still reads one moment."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import duckdb
import pytest

from brp.bootstrap import bootstrap
from brp.core import locks
from brp.warehouse import duckdb_file

COUNT = "SELECT COUNT(*) FROM market.v_fx_spot_history"


@pytest.fixture(autouse=True)
def impatient(brp, monkeypatch):
    monkeypatch.setattr(duckdb_file, "GRACE_SECONDS", 0)
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 20)


def test_a_reader_that_is_idle_moves_to_a_copy_of_its_own_moment(brp):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    with bootstrap().warehouse.reading() as session:
        brp.table("NZD,USD,0.551,2026-11-23").succeeded()
        assert session.value(COUNT) == 1
    assert (brp.sql(COUNT), list((brp.folder / "home").glob(".reading-*"))) == ([(2,)], [])


def test_a_query_that_is_running_is_cut_short_and_run_again(brp):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    has_begun, warehouse = Event(), bootstrap().warehouse

    def endless_at_first(connection):
        if not has_begun.is_set():
            has_begun.set()
            duckdb_file.select(connection, "SELECT SUM(hash(range)) FROM range(1000000000000000)")
        return duckdb_file.select(connection, COUNT)[1]

    def read():
        with duckdb_file.reading(warehouse.path, duckdb.DuckDBPyConnection.begin) as reader:
            return reader.use(endless_at_first)

    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(read)
        has_begun.wait()
        brp.table("NZD,USD,0.551,2026-11-23").succeeded()
    assert answer.result() == [(1,)]


def test_running_out_of_memory_is_called_that(brp, monkeypatch):
    monkeypatch.setitem(duckdb_file._CONFIG, "memory_limit", "30MB")
    bootstrap().warehouse.plan_upgrade().apply()
    brp("sql", "SELECT list(range) FROM range(100000000)").failed("OUT_OF_MEMORY")
    monkeypatch.setattr("brp.changes.loading.read_document", lambda *_: bytearray(2**60))
    brp.table("NZD,USD,0.55,2026-11-20").failed("OUT_OF_MEMORY")
