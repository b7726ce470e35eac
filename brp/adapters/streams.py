"""Standard output and standard error, made so that printing cannot stop a run."""

import os
import sys
from contextlib import suppress
from io import BufferedWriter, FileIO, TextIOWrapper
from typing import Any


class _TolerantFile(FileIO):
    """This file writes to a descriptor, and discards the output once a reader such as `head` has gone."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except ConnectionError:
            # Whatever else writes to this descriptor, child processes included, is then safe too.
            with FileIO(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            return super().write(data)


def outlast_readers() -> None:
    """Make a closed pipe harmless for the rest of the process. A stream that the caller has replaced is left alone."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _tolerant(sys.__stdout__)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _tolerant(sys.__stderr__)


def _tolerant(stream: TextIOWrapper | None) -> TextIOWrapper:
    if stream is None:  # It was closed before the process started.
        return TextIOWrapper(FileIO(os.devnull, "w"), encoding="utf-8", errors="backslashreplace")
    with suppress(ConnectionError):
        stream.flush()
    return TextIOWrapper(
        BufferedWriter(_TolerantFile(stream.fileno(), "w", closefd=False)),
        encoding=stream.encoding,
        errors="backslashreplace",  # A provider's text must not stop a run in any locale.
        line_buffering=stream.line_buffering or stream.write_through,
    )
