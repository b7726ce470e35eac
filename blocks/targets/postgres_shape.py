"""Compares a consumer's table with what a write-back needs, from Postgres's catalogue alone."""

import re
from datetime import date, datetime
from decimal import Decimal

from psycopg import Connection

from domain.delivery.mirror import Mirror

_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), attnotnull AND NOT atthasdef AND attidentity = ''
FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
"""
_KEYS = """
SELECT array_agg(attname::text) FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
WHERE indrelid = %s::regclass AND indisunique AND indimmediate AND indpred IS NULL GROUP BY indexrelid
"""
_FITS: dict[type, tuple[str, str]] = {
    str: ("text", r"text|uuid|character.*"),
    int: ("integer", r"smallint|integer|bigint"),
    bool: ("boolean", r"boolean"),
    date: ("date", r"date"),
    datetime: ("timestamptz", r"timestamp(\(6\))? with time zone"),
    Decimal: ("numeric(18,8)", r"numeric(\(\d\d+,([89]|\d\d+)\))?"),
}


def shape_faults(connection: Connection, mirror: Mirror) -> list[str]:
    found = {name: (kind, is_required) for name, kind, is_required in connection.execute(_COLUMNS, [mirror.table])}
    faults = []
    for name, python_type in mirror.columns.items():
        usual, pattern = _FITS[python_type]
        if name not in found:
            faults.append(f"has no column {name}")
        elif not re.fullmatch(pattern, found[name][0]):
            faults.append(f"has {name} as {found[name][0]}, not {usual}")
    extra = [name for name, (_, is_required) in found.items() if is_required and name not in mirror.columns]
    faults += [f"requires {name}, which no write-back fills" for name in extra]
    if set(mirror.key) not in [set(key) for (key,) in connection.execute(_KEYS, [mirror.table])]:
        faults.append(f"has no unique key on {', '.join(mirror.key)}")
    return faults


def denied_privileges(connection: Connection, mirror: Mirror) -> list[str]:
    sql = "SELECT verb FROM unnest(%s::text[]) AS verb WHERE NOT has_table_privilege(%s, verb)"
    return [verb for (verb,) in connection.execute(sql, [["SELECT", "INSERT", "UPDATE", "DELETE"], mirror.table])]
