"""SDMX, the format of central banks' statistics. Its CSV and its JSON become the same table of plain codes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.files.tables import NO_VALUE, Table, label
from brp.files.trees import Node

TIME, VALUE, UNIT_MULT = "TIME_PERIOD", "OBS_VALUE", "UNIT_MULT"
_LABEL = r"^([\w.-]+): .*$"


def is_sdmx_header(row: Sequence[str]) -> bool:
    return {label(TIME), label(VALUE)} <= {label(cell.partition(":")[0]) for cell in row}


def plain_header(row: list[str]) -> list[str]:
    """Drop the labels from an SDMX header, so that `FREQ:Frequency` is `FREQ`. Any other row is left as it is."""
    return [cell.partition(":")[0].strip() for cell in row] if is_sdmx_header(row) else row


def plain_table(table: Table) -> Table:
    """Drop the labels from an SDMX table, so that `NZ: New Zealand` is `NZ`. Any other table is left as it is."""
    if not is_sdmx_header(table.header):
        return table
    cells = pl.col([str(index) for index in range(len(table.header))])
    body = table.body.with_columns(cells.str.replace(_LABEL, "$1"))
    return replace(table, header=plain_header(table.header), body=body, is_of_series=True)


def code_of(table: Table, heading: str, default: str) -> pl.Expr:
    """Give a column of codes in capitals, or the default if the table has no such column."""
    index = table.find(heading)
    return pl.lit(default) if index is None else pl.col(str(index)).str.to_uppercase().fill_null(default)


def observations(table: Table, **fields: pl.Expr) -> pl.DataFrame:
    """Give the rows that have a value, as `time` and `value` with the other `fields`.

    This is for a publisher that never scales its numbers, so a row with any UNIT_MULT but 0 is given a fault.
    """
    time, value = (pl.col(str(table.find(heading))) for heading in (TIME, VALUE))
    power = code_of(table, UNIT_MULT, "0")
    scaled = pl.when(power != "0").then(pl.format("UNIT_MULT is {}, and this publisher's is always 0", power))
    body = table.body.filter(value.is_not_null() & ~value.is_in(NO_VALUE) | pl.col("fault").is_not_null())
    return body.select("location", "raw_row", fault=pl.coalesce("fault", scaled), time=time, value=value, **fields)


def is_sdmx_json(root: Node) -> bool:
    return isinstance(message := _message(root), dict) and "dataSets" in message


def json_observations(root: Node) -> list[dict[str, Node]]:
    """Give each observation of SDMX-JSON as a record, with the headings that SDMX-CSV would have."""
    try:
        return list(_observations(_message(root)))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the SDMX-JSON does not fit its own structure ({error!r})") from error


def _message(root: Node) -> Node:
    return root.get("data", root) if isinstance(root, dict) else None


def _observations(message: Node) -> Iterator[dict[str, Node]]:
    structure = message.get("structure") or message["structures"][0]

    def codes(kind: str, level: str, positions: Sequence[str | None]) -> dict[str, Node]:
        """Turn positions in the structure's lists of values into the codes that they stand for."""
        parts = structure.get(kind, {}).get(level, [])
        values = {part["id"]: part["values"][int(at)] for part, at in zip(parts, positions, strict=False) if at}
        return {name: value.get("id", value.get("name")) for name, value in values.items()}

    for data_set in message["dataSets"]:
        shared = codes("dimensions", "dataSet", "0" * 99) | codes(
            "attributes", "dataSet", data_set.get("attributes", [])
        )
        for key, series in (data_set.get("series") or {"": data_set}).items():
            named = codes("dimensions", "series", key.split(":"))
            named |= codes("attributes", "series", series.get("attributes", []))
            for at, (value, *attributes) in series.get("observations", {}).items():
                own = codes("dimensions", "observation", at.split(":")) | codes("attributes", "observation", attributes)
                yield shared | named | own | {VALUE: value}
