"""Opening and closing DuckDB is a third of a short flow."""

from contextlib import ExitStack

import pytest

from blocks import duckdb_file


@pytest.fixture
def kept_open(monkeypatch):
    """Each file stays open from its first use, which makes later connections quick. No other process can use it."""
    connect, opened = duckdb_file._connect, {":memory:"}

    def connect_and_keep(database):
        if database not in opened:
            spares.enter_context(connect(database))
            opened.add(database)
        return connect(database)

    with ExitStack() as spares:
        monkeypatch.setattr(duckdb_file, "_connect", connect_and_keep)
        yield
