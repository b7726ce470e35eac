"""Keeps this process's secrets out of everything that it prints, logs or stores for display."""

import logging
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from brp.domain.errors import PlatformError
from brp.domain.rows import printable
from brp.domain.secrets.mask import Mask

_secrets: frozenset[str] = frozenset()
_mask_of = cache(Mask)


def remember(secrets: Iterable[str]) -> None:
    """Mask these secrets from now on, as well as those that are known already."""
    global _secrets
    if not (found := frozenset(secrets)) <= _secrets:
        _secrets |= found
        masked.cache_clear()


@lru_cache(maxsize=1024)  # A long result repeats a few texts, such as its provider's name.
def masked(text: str) -> str:
    return _mask_of(_secrets).apply(text)


def shown(text: str) -> str:
    """Make one line of text fit to show: mask its secrets, and spell out its control characters."""
    return printable(masked(text))


def masked_value(value: Any) -> Any:
    """Mask the text in a cell, a row or a list of rows. Numbers and times stay as they are."""
    if isinstance(value, str):
        return masked(value)
    if isinstance(value, bytes):  # Latin-1 gives every byte back unchanged.
        return _mask_of(_secrets).apply(value.decode("latin-1")).encode("latin-1")
    if isinstance(value, dict):
        return {name: masked_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked_value(item) for item in value]
    return value


def masked_in_place(data: bytes) -> bytes:
    """Mask a binary file, which would be unreadable if its length changed."""
    return _mask_of(_secrets).overwrite(data)


def mask_error(error: Exception) -> None:
    """Mask an error's own text, so that it is safe whoever goes on to print or store it."""
    error.args = tuple(masked(part) if isinstance(part, str) else part for part in error.args)
    if isinstance(error, PlatformError):
        error.cause = masked(error.cause)


@contextmanager
def masking_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        mask_error(error)
        raise


def shown_traceback(error: BaseException) -> str:
    lines = "".join(traceback.format_exception(error)).rstrip().split("\n")
    return "\n".join(map(shown, lines))


def mask_log_record(record: logging.LogRecord) -> bool:
    """Mask a record's message and traceback. As a logger's filter, it lets every record through."""
    text = "\n".join(map(shown, record.getMessage().split("\n")))
    if record.exc_info and record.exc_info[1]:
        text += f"\n{shown_traceback(record.exc_info[1])}"
    record.msg, record.args, record.exc_info, record.exc_text = "%s", (text,), None, None
    return True
