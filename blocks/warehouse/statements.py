"""The SQL files: named queries, numbered migrations, and one file for each view."""

import re
from functools import cache
from importlib.resources import files


@cache
def read_folder(folder: str) -> dict[str, str]:
    """The text of each file, by name without `.sql`, in order."""
    entries = sorted((files(__package__) / folder).iterdir(), key=lambda entry: entry.name)
    return {entry.name.removesuffix(".sql"): entry.read_text("utf-8") for entry in entries}


def query(name: str, /, **identifiers: str) -> str:
    """The query `file.name`. Identifiers come from the datasets' declarations; values are bound, never pasted."""
    return _queries()[name].format(**identifiers)


@cache
def _queries() -> dict[str, str]:
    queries: dict[str, str] = {}
    for file, text in read_folder("queries").items():
        _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
        queries |= {f"{file}.{name}": sql.strip() for name, sql in zip(parts[::2], parts[1::2], strict=True)}
    return queries
