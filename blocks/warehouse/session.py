"""One transaction on the warehouse."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from blocks.warehouse.statements import query
from domain.rows import Row

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyConnection


class Session:
    """Reads anything; writes only by appending."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self.connection = connection

    def rows(self, sql: str, **values: object) -> list[Row]:
        return self.table(sql, **values)[1]

    def table(self, sql: str, **values: object) -> tuple[list[str], list[Row]]:
        """The column names too, which no rows would not give."""
        cursor = self.connection.execute(sql, values)
        names = [column[0] for column in cursor.description]
        return names, [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def value(self, sql: str, **values: object) -> Any:
        return self.connection.execute(sql, values).fetchall()[0][0]

    def frame(self, sql: str, **values: object) -> pl.DataFrame:
        import polars as pl  # Read-only commands never get here.

        return pl.DataFrame(self.connection.sql(sql, params=values).to_arrow_table())

    def next(self, table: str, column: str) -> int:
        """The next number in a table's sequence. Sessions take turns, so no other can take it."""
        return int(self.value(query("loads.last", table=table, column=column))) + 1

    def append(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            names = list(rows[0])
            tuples = ", ".join([f"({', '.join('?' * len(names))})"] * len(rows))
            values = [row[name] for row in rows for name in names]
            self.connection.execute(f"INSERT INTO market_raw.{table} ({', '.join(names)}) VALUES {tuples}", values)

    def append_frame(self, table: str, rows: pl.DataFrame) -> None:
        if rows.height:
            self.connection.register("incoming", rows.to_arrow())
            self.connection.execute(f"INSERT INTO market_raw.{table} BY NAME SELECT * FROM incoming")
            self.connection.unregister("incoming")
