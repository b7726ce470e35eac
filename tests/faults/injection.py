"""Counts a run's calls to the outside, at each driver's own door, and makes the Nth go wrong."""

import functools
import os
import signal
from contextlib import ExitStack, contextmanager
from importlib import import_module
from unittest.mock import patch

import duckdb
import httpx
import psycopg
import requests
from botocore.client import BaseClient
from botocore.exceptions import ConnectionClosedError
from snowflake.connector import errors as snowflake_errors
from snowflake.connector.cursor import SnowflakeCursorBase

import tests.fixtures.plain_tasks  # noqa: F401
from brp.core.errors import PlatformError
from brp.warehouse import duckdb_file
from flows.runtime.following import WRITE_BACKS

MODES = ("before", "after", "kill")


def is_query(call):
    return call.startswith(("SELECT", "WITH", "--", "SET"))


class Fault:
    """`before`: the call fails and has no effect. `after`: it has its effect, but no reply. `kill`: SIGKILL then.

    A query has no effect, so only `before` counts it. A mode that is a function is called in place of failing.
    """

    def __init__(self, mode, number):
        self.mode, self.number, self.calls = mode, number, []

    @property
    def has_struck(self):
        return len(self.calls) >= self.number

    def wrap(self, system, function, error, sql_at=None):
        @functools.wraps(function)
        def call(*arguments, **options):
            what = function.__name__ if sql_at is None else " ".join(str(arguments[sql_at]).split()[:12])
            if self.mode != "before" and is_query(what):
                return function(*arguments, **options)
            self.calls.append(f"{system}: {what}")
            if len(self.calls) != self.number:
                return function(*arguments, **options)
            if callable(self.mode):
                self.mode()
                return function(*arguments, **options)
            if self.mode != "before":
                result = function(*arguments, **options)
                if function.__name__.endswith("connect"):
                    result.close()
            if self.mode == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise error

        return call

    @contextmanager
    def armed(self):
        doors = [
            ("postgres", psycopg, "connect", psycopg.OperationalError("injected"), None),
            ("postgres", psycopg.Connection, "execute", psycopg.OperationalError("injected"), 1),
            ("postgres", psycopg.Connection, "commit", psycopg.OperationalError("injected"), None),
            ("aws", BaseClient, "_make_api_call", ConnectionClosedError(endpoint_url="injected"), 1),
            ("http", httpx.HTTPTransport, "handle_request", httpx.ReadError("injected"), None),
            ("webhook", requests.Session, "send", requests.ConnectionError("injected"), None),
            (
                "snowflake",
                import_module("snowflake.connector"),
                "connect",
                snowflake_errors.OperationalError("injected"),
                None,
            ),
            ("snowflake", SnowflakeCursorBase, "execute", snowflake_errors.OperationalError("injected"), 1),
        ]
        connect = self.wrap("duckdb", duckdb_file._connect, duckdb.IOException("injected"))
        with ExitStack() as stack:
            for system, owner, name, error, sql_at in doors:
                stack.enter_context(patch.object(owner, name, self.wrap(system, getattr(owner, name), error, sql_at)))
            stack.enter_context(patch.object(duckdb_file, "_connect", lambda path: _Watched(connect(path), self)))
            yield


class _Watched:
    """DuckDB's connection cannot be patched."""

    def __init__(self, connection, fault):
        self._connection, error = connection, duckdb.IOException("injected")
        self.commit = fault.wrap("duckdb", connection.commit, error)
        self.execute, self.sql = (fault.wrap("duckdb", each, error, 0) for each in (connection.execute, connection.sql))

    def __getattr__(self, name):
        return getattr(self._connection, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()


def run_flow(name, parameters, fault=None):
    """The code of its failure, if any. The gate calls nothing outside and takes half a run, so it is left open."""
    module = name.removeprefix("deployed ")
    flow = getattr(import_module(f"flows.{module}"), module)
    try:
        with (
            fault.armed() if fault else ExitStack(),
            patch("expectations.check_rates", return_value=()),
            patch("flows.runtime.this_run.is_deployed", return_value=name != module),
            patch.dict(WRITE_BACKS, {name: each.fn for name, each in WRITE_BACKS.items()}),
        ):
            flow.fn(**parameters)
    except PlatformError as error:
        if error.code.name == "INTERNAL_ERROR":
            raise
        return error.code.name
    return None
