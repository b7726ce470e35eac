"""Loads rows through a staged Parquet file. The stage must exist, since creating one would commit the transaction."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import polars as pl
from snowflake.connector import SnowflakeConnection

from brp.adapters.snowflake.driver import execute
from brp.adapters.snowflake.objects import stage_for
from brp.domain.errors import Code, PlatformError

# Without NULL_IF = (), a text of \N would be loaded as a null.
_COPY = """
COPY INTO {table} FROM @{stage}/{name}
FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = ())
MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT PURGE = TRUE
"""


@dataclass(frozen=True)
class StagedRows:
    table: str
    rows: pl.DataFrame
    name: str = field(default_factory=lambda: f"{uuid4().hex}.parquet")

    def upload(self, connection: SnowflakeConnection) -> None:
        """Put the file on the stage. Use a connection with no open transaction, which a PUT might end."""
        with TemporaryDirectory() as folder:
            filled = self.rows.select(column for column in self.rows if column.dtype != pl.Null)
            filled.write_parquet(file := Path(folder, self.name), compression="snappy")
            execute(connection, f"PUT 'file://{file.as_posix()}' @{stage_for(self.table)} AUTO_COMPRESS = FALSE")

    def copy(self, connection: SnowflakeConnection) -> None:
        """Load the file, which also removes it from the stage."""
        sql = _COPY.format(table=self.table, stage=stage_for(self.table), name=self.name).strip()
        columns, files = execute(connection, sql)
        at = next((index for index, column in enumerate(columns) if column.name.lower() == "rows_loaded"), None)
        if (count := 0 if at is None else sum(int(file[at] or 0) for file in files)) != self.rows.height:
            cause = f"{self.table} took {count:,} of {self.rows.height:,} rows"
            raise PlatformError(Code.SNOWFLAKE_QUERY_FAILED, cause)

    def remove(self, connection: SnowflakeConnection) -> None:
        """Take the file off the stage after a failure. If that fails too, the first failure is what matters."""
        with suppress(PlatformError):
            execute(connection, f"REMOVE @{stage_for(self.table)}/{self.name}")
