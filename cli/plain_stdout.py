"""Keeps terminal escape codes out of whatever a command prints, wherever its text came from."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from typing import Any, TextIO

from brp.domain.rows import without_controls


class _PlainStream:
    """This wraps a stream, and spells out any control characters that are written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(without_controls(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def with_plain_stdout(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command's output plain. Wrapping each command, not the whole app, lets the help keep its colours."""

    @wraps(command)
    def run(*arguments: object, **options: object) -> None:
        with redirect_stdout(_PlainStream(sys.stdout)):
            command(*arguments, **options)

    return run
