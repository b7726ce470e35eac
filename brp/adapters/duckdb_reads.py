"""Tells a DuckDB query that only reads from one that does more."""

import json
import re
from typing import Any

import duckdb

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_READING_TABLE_FUNCTIONS = re.compile(
    r"(duckdb|pragma)_\w+|range|generate_series|unnest|repeat|json_each|json_tree|pg_timezone_names"
)
"""Only these table functions are allowed. Others may take a checkpoint, change the logging, or run text as SQL."""
_WRITING_FUNCTIONS = {"nextval", "setval", "write_log"}


def only_reads(connection: duckdb.DuckDBPyConnection, sql: str) -> bool:
    """Say whether the text is one query that only reads.

    Every part of the parsed query is checked, since DuckDB calls `WITH x AS (UPDATE ...) SELECT ...` a SELECT.
    """
    if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        return False
    ((serialised,),) = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    parts: list[dict[str, Any]] = []

    def collect(part: dict[str, Any]) -> dict[str, Any]:
        parts.append(part)
        return part

    tree = json.loads(serialised, object_hook=collect)
    return not tree["error"] and all(map(_is_read, parts))


def _is_read(part: dict[str, Any]) -> bool:
    kind = part.get("type")
    if kind == "TABLE_FUNCTION":
        return bool(_READING_TABLE_FUNCTIONS.fullmatch(part["function"].get("function_name", "").lower()))
    if kind == "FUNCTION":
        return part["function_name"].lower() not in _WRITING_FUNCTIONS
    if isinstance(kind, str) and kind.endswith("_NODE"):
        return kind in _READING_NODES
    return True
