"""Private API: the one use of a part of pyiceberg that is not public. pyproject.toml pins it tightly for this."""

import pyarrow as pa
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table


def write_data_files(table: Table, rows: pa.Table) -> list[DataFile]:
    """Write rows as the table's data files, without committing them."""
    return list(_dataframe_to_data_files(table.metadata, rows, table.io))
