"""Who asked for a load, and why."""

from typing import NamedTuple


class Author(NamedTuple):
    name: str | None = None
    """Whoever dropped the file or sent the form. With none, it is whoever runs the process."""
    reason: str = ""
