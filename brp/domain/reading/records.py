"""A list of JSON objects, as a table."""

import json
from typing import Any

import polars as pl

from brp.domain.errors import Code, PlatformError
from brp.domain.reading.limits import check_extent
from brp.domain.reading.tables import Table


def json_table(data: bytes, path: str) -> Table:
    """Read a list of JSON objects as a table.

    `path` leads to the list by dotted keys, or is `.` if the whole file is the list. The fields around the list are
    added to every row.
    """
    try:
        # Numbers stay the text that the provider wrote.
        node = json.loads(data, parse_float=str, parse_int=str, parse_constant=str)
        shared: dict[str, str] = {}
        for key in filter(None, path.split(".")):
            shared |= _flat(node, without=key)
            node = node.get(key) if isinstance(node, dict) else None
        if not isinstance(node, list) or not all(isinstance(record, dict) for record in node):
            raise PlatformError(Code.FILE_UNRECOGNISED, f"the JSON has no list of objects at '{path}'")
        own_fields = [_flat(record) for record in node]
    except (ValueError, RecursionError) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the file is not JSON, or is cut short ({error})") from error

    records = [shared | fields for fields in own_fields]
    header = list(dict.fromkeys(name for record in [shared, *records] for name in record))
    check_extent(len(records), len(header))
    text = {
        "location": [f"record {number}" for number in range(1, len(records) + 1)],
        # The fields around the list may hold the next page's address, with its key.
        "raw_row": [json.dumps(fields) for fields in own_fields],
        "fault": [None] * len(records),
        **{str(index): [record.get(name) or None for record in records] for index, name in enumerate(header)},
    }
    return Table([], header, pl.DataFrame(text, schema=dict.fromkeys(text, pl.String)), ",")


def _flat(node: Any, without: str | None = None) -> dict[str, str]:
    """Flatten an object into its plain values.

    The values of a nested object get dotted names, and lists are left out.
    """
    fields: dict[str, str] = {}
    for name, value in node.items() if isinstance(node, dict) else ():
        if isinstance(value, dict) and name != without:
            fields |= {f"{name}.{inner}": text for inner, text in _flat(value).items()}
        elif not isinstance(value, dict | list):
            fields[name] = "" if value is None else str(value).strip().encode(errors="replace").decode()
    return fields
