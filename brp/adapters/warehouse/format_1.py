"""The one step of the upgrade from format 1 that SQL cannot take.

Format 1 kept the bundled sample in the real warehouse. A home in which it is still served gets a copy of its
databases as the sample's own, and the real warehouse retracts it.
"""

import shutil
from pathlib import Path

from duckdb import DuckDBPyConnection

from brp.adapters.warehouse.statements import query

SAMPLE_FOLDER = "sample"


def move_sample_out(connection: DuckDBPyConnection, path: Path) -> None:
    """Copy the databases into the sample's folder and retract the sample here, if it is still served.

    Call this on a warehouse of format 1, outside any transaction and before it is migrated.
    """
    if path.parent.name == SAMPLE_FOLDER or not connection.execute(query("format_1.live_sample")).fetchall():
        return
    connection.execute("CHECKPOINT")
    (path.parent / SAMPLE_FOLDER).mkdir(exist_ok=True)
    for database in path.parent.glob("*.duckdb"):
        shutil.copy(database, path.parent / SAMPLE_FOLDER)
    connection.begin()
    for step in ("empty_snapshot", "retract_sample"):
        connection.execute(query(f"format_1.{step}"))
    connection.commit()
