"""The reference DDL of the consumers' tables, which derives from the write-backs."""

from collections.abc import Iterable

from brp.domain.delivery.mirror import AnyMirror


def reference_ddl(mirrors: Iterable[AnyMirror], database: str) -> str:
    """Write the statements that create one database's tables."""
    own = [mirror for mirror in mirrors if mirror.database == database]
    schemas = dict.fromkeys(mirror.table.partition(".")[0] for mirror in own)
    return "\n".join([*(f"CREATE SCHEMA IF NOT EXISTS {name};\n" for name in schemas), *map(_create_table, own)])


def _create_table(mirror: AnyMirror) -> str:
    lines = [f"CREATE TABLE IF NOT EXISTS {mirror.table} ("]
    for name, kind in mirror.columns.items():
        not_null = "" if name in (*mirror.key, *mirror.optional) else " NOT NULL"
        note = f"  -- {mirror.notes[name]}" if name in mirror.notes else ""
        lines.append(f"    {name} {kind.sql}{not_null},{note}")
    return "\n".join([*lines, f"    PRIMARY KEY ({', '.join(mirror.key)})", ");", ""])
