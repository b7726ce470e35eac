"""Writes the one statement that adds a transaction's rows to all of their tables."""

from collections import defaultdict
from collections.abc import Sequence

from brp.adapters.warehouse.session import insert_statement
from brp.domain.rows import Row

_Shape = tuple[str, tuple[str, ...]]
"""A shape is a table, and the columns that some rows give."""


def insert_all(appends: Sequence[tuple[str, list[Row]]]) -> tuple[str, list[object]]:
    """Give the statement and its values. Each append is a table and its rows.

    For several tables it is a multi-table INSERT, which is atomic. Its source has a `part` number for each table,
    and columns of its own for each, so that no column mixes types.
    """
    parts: dict[_Shape, list[Row]] = defaultdict(list)
    for table, rows in appends:
        parts[table, tuple(rows[0])] += rows
    if len(parts) == 1:
        (((table, _), rows),) = parts.items()
        return insert_statement(table, rows)

    aliases = [[f"p{part}_{name}" for name in names] for part, (_, names) in enumerate(parts)]
    targets, selects, values = [], [], list[object]()
    for part, ((table, names), rows) in enumerate(parts.items()):
        own = ", ".join(aliases[part])
        targets.append(f"WHEN part = {part} THEN INTO {table} ({', '.join(names)}) VALUES ({own})")
        columns = (name if other == part else f"NULL AS {name}" for other, some in enumerate(aliases) for name in some)
        tuples = ", ".join([f"({', '.join('?' * len(names))})"] * len(rows))
        selects.append(f"SELECT {part} AS part, {', '.join(columns)} FROM (VALUES {tuples}) AS given ({own})")
        values += [row[name] for row in rows for name in names]
    return "\n".join(["INSERT ALL", *targets, "\nUNION ALL ".join(selects)]), values
