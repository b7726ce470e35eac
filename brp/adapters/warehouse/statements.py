"""The SQL files: named queries, numbered migrations, and one file for each view."""

import re
from functools import cache
from importlib.resources import files

_FILE_NAMES = {
    "migrations": r"[0-9]{3}_[a-z0-9_]+\.sql",
    "views": r"[0-9]{2}_[a-z_]+\.[a-z0-9_]+\.sql",
    "queries": r"[a-z0-9_]+\.sql",
}


@cache
def read_folder(folder: str) -> dict[str, str]:
    """Read each file's text, by its name without `.sql`, in order. A stray file, such as a backup, is left out.

    An extra keeps its own files in its `sql` folder.
    """
    places = [files(__package__) / "sql" / folder, *(extra / "sql" / folder for extra in files("brp").iterdir())]
    entries = sorted((entry for place in places if place.is_dir() for entry in place.iterdir()), key=lambda e: e.name)
    return {
        entry.name.removesuffix(".sql"): entry.read_text("utf-8")
        for entry in entries
        if re.fullmatch(_FILE_NAMES[folder], entry.name)
    }


def query(name: str, /, **identifiers: str) -> str:
    """Give the query called `file.name`, with its identifiers filled in.

    Identifiers come from the datasets' declarations. Values must be bound when the query is run, never pasted in.
    """
    return _queries()[name].format(**identifiers)


@cache
def _queries() -> dict[str, str]:
    queries: dict[str, str] = {}
    for file, text in read_folder("queries").items():
        _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
        queries |= {f"{file}.{name}": sql.strip() for name, sql in zip(parts[::2], parts[1::2], strict=True)}
    return queries
