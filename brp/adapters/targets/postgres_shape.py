"""Compares a consumer's table with what a write-back needs, from Postgres's catalogue alone."""

import re

from psycopg import Connection

from brp.domain.delivery.columns import ColumnType
from brp.domain.delivery.mirror import AnyMirror

_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), attnotnull AND NOT atthasdef AND attidentity = ''
FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
"""
_KEYS = """
SELECT array_agg(attname::text) FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
WHERE indrelid = %s::regclass AND indisunique AND indimmediate AND indpred IS NULL GROUP BY indexrelid
"""
_FITS = {
    **dict.fromkeys([ColumnType.TEXT, ColumnType.UUID], r"text|uuid|character.*"),
    ColumnType.INTEGER: r"smallint|integer|bigint",
    ColumnType.BOOLEAN: r"boolean",
    ColumnType.DATE: r"date",
    ColumnType.TIMESTAMPTZ: r"timestamp(\(6\))? with time zone",
    ColumnType.NUMERIC: r"numeric(\(\d\d+,([89]|\d\d+)\))?",
}


def shape_faults(connection: Connection, mirror: AnyMirror) -> list[str]:
    """Describe each way in which the table's columns or unique key do not suit the write-back."""
    found = {name: (kind, is_required) for name, kind, is_required in connection.execute(_COLUMNS, [mirror.table])}
    faults = []
    for name, kind in mirror.columns.items():
        if name not in found:
            faults.append(f"has no column {name}")
        elif not re.fullmatch(_FITS[kind], found[name][0]):
            faults.append(f"has {name} as {found[name][0]}, not {kind.sql}")
    extra = [name for name, (_, is_required) in found.items() if is_required and name not in mirror.columns]
    faults += [f"requires {name}, which no write-back fills" for name in extra]
    if set(mirror.key) not in [set(key) for (key,) in connection.execute(_KEYS, [mirror.table])]:
        faults.append(f"has no unique key on {', '.join(mirror.key)}")
    return faults


def denied_privileges(connection: Connection, mirror: AnyMirror) -> list[str]:
    sql = "SELECT verb FROM unnest(%s::text[]) AS verb WHERE NOT has_table_privilege(%s, verb)"
    return [verb for (verb,) in connection.execute(sql, [["SELECT", "INSERT", "UPDATE", "DELETE"], mirror.table])]
