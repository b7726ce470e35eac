"""Keeps this process's secrets out of everything that it prints, logs or stores for display."""

import html
import json
import logging
import re
import traceback
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from brp.core.errors import PlatformError
from brp.core.text import printable

SECRET_NAME = r"[\w-]{0,30}?(?:key|token|secret|pass(?:word|wd)?|pwd|auth|sig(?:nature)?|credentials?|app_?id)"
"""This pattern matches the name of a parameter that holds a secret, such as `apikey` or `access_token`."""
_HARMLESS_NAME = re.compile(r"(?i).*(series|symbol|ticker|currenc|pair|base|quote|date|period|field|format).*")
_DSN_PASSWORD = re.compile(r"password\s*=\s*(?:'((?:\\.|[^'\\])*)'|(\S+))")

MASK = "***"
_DISTINCTIVE_LENGTH = 10
"""A secret this long is masked even in the middle of a word."""
_WORD_LENGTH = 6
"""A secret shorter than this could be a currency or a tenor, so it is masked only as part of an address."""
_WORD_START = r"(?:(?<!\w)|(?<=%[0-9a-f]{2})|(?<=\\[nrt]))(?<![0-9]\.(?=[0-9]))"
_WORD_END = r"(?!\w|(?<=[0-9])\.[0-9])"
_IN_ANY_ADDRESS = (
    re.compile(rf"""(?i)((?:[?&]|&amp;|%3f|%26|\\u0026){SECRET_NAME}(?:=|%3d|\\u003d))(?:(?!%26)[^\s&"'<>,;|\\])+"""),
    re.compile(r"(://[^\s/:@]*:)(?!password@)[^\s/@]+(?=@)"),  # Remedies spell out user:password@host.
)
"""These find a key that is too short to look for, or that has been replaced since the text was stored."""

_secrets: frozenset[str] = frozenset()


def in_address(url: str) -> set[str]:
    """Find an address's credentials, and the values of the parameters that are named like keys."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return {url}
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    found = {password or user}  # With no password, the user is the key.
    if user:
        found.add(b64encode(f"{user}:{password}".encode(errors="replace")).decode())  # As a request's header has it.
    parameters = (map(unquote, parameter.partition("=")) for parameter in parts.query.split("&"))
    return (found | {value for name, _, value in parameters if re.fullmatch(SECRET_NAME, name, re.IGNORECASE)}) - {""}


def surely_in_address(url: str) -> set[str]:
    """Do the same, but leave out a parameter whose name could also be that of a series or of a page."""
    parts = urlsplit(url)
    named = {value for name, value in parse_qsl(parts.query) if is_secret_name(name)}
    return (named | {unquote(parts.password or parts.username or "")}) - {""}


def is_secret_name(name: str) -> bool:
    """Say whether a header or a parameter is named like one that holds a secret. A token that turns pages is none."""
    is_named = re.fullmatch(f"{SECRET_NAME}|authorization|cookie", name, re.IGNORECASE)
    return bool(is_named) and not re.search("(?i)page|next|continuation", name) and not _HARMLESS_NAME.fullmatch(name)


def in_connection_string(dsn: str) -> set[str]:
    """Find the password, in a URL or among `name=value` pairs."""
    if "://" not in dsn:
        found = {re.sub(r"\\(.)", r"\1", quoted or bare) for quoted, bare in _DSN_PASSWORD.findall(dsn)}
    else:
        found = set(map(unquote, re.findall(r"://[^:/@]*:(.*)@", dsn) + re.findall(r"password=([^&]*)", dsn)))
    # A password that is also the user's or the database's name would mask that name wherever it is shown.
    names = re.findall(r"(?:/|user\s*=\s*|dbname\s*=\s*)(\w+)(?=$|[\s:?&])", dsn)
    return found - {"", *names}


def in_setting(value: str) -> set[str]:
    """Take a secret setting whole or, if it is a private key, line by line."""
    lines = value.replace("\\n", "\n").split("\n") if "-----BEGIN" in value else [value]
    return {line.strip() for line in lines if not line.startswith("-----")} - {""}


class Mask:
    """A mask hides a set of secrets in text, in any letter case."""

    def __init__(self, secrets: Iterable[str]) -> None:
        longest_first = sorted(secrets, key=len, reverse=True)
        patterns = list(filter(None, map(_pattern, longest_first)))
        self._secrets = re.compile("|".join(patterns), re.IGNORECASE) if patterns else None

    def apply(self, text: str) -> str:
        if self._secrets:
            text = self._secrets.sub(MASK, text)
        for pattern in _IN_ANY_ADDRESS:
            text = pattern.sub(rf"\g<1>{MASK}", text)
        return text

    def overwrite(self, data: bytes) -> bytes:
        """Hide the secrets in a binary file, whose text may be UTF-16, without moving any byte."""
        if not self._secrets:
            return data
        hidden = bytearray(data)
        for characters in (slice(None), slice(0, None, 2), slice(1, None, 2)):
            text = self._secrets.sub(lambda found: "*" * len(found[0]), hidden[characters].decode("latin-1"))
            hidden[characters] = text.encode("latin-1")
        return bytes(hidden)


def _pattern(secret: str) -> str | None:
    """Build the pattern that finds a secret. Give None if the secret is too short, or could be a rate or a date."""
    spelled = "".join(map(_spellings, secret))
    if re.fullmatch(r"[0-9.,:+-]*", secret):
        is_long_number = secret.isdigit() and len(secret) >= _DISTINCTIVE_LENGTH
        return _WORD_START + spelled + _WORD_END if is_long_number else None
    if len(secret) >= _DISTINCTIVE_LENGTH:
        return spelled
    return _WORD_START + spelled + _WORD_END if len(secret) >= _WORD_LENGTH else None


def _spellings(char: str) -> str:
    """Match a character as it is, percent-encoded once or twice, or escaped for JSON or HTML."""
    if char.isascii() and char.isalnum():
        return char
    encoded = "".join(f"%{byte:02x}" for byte in char.encode(errors="replace"))
    forms = {
        char,
        encoded,
        quote(encoded),
        json.dumps(char)[1:-1],
        f"\\u{ord(char):04x}",
        f"\\{char}",
        html.escape(char),
    }
    if char in " +":  # A query may write a space as a plus, and a server may read a plus as a space.
        forms |= {" ", "+", "%20"}
    return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"


_mask_of = cache(Mask)


def keep_masked(secrets: Iterable[str]) -> None:
    """Mask these secrets from now on, as well as those that are known already."""
    global _secrets
    if not (found := frozenset(secrets)) <= _secrets:
        _secrets |= found
        masked.cache_clear()


@lru_cache(maxsize=1024)  # A long result repeats a few texts, such as its provider's name.
def masked(text: str) -> str:
    return _mask_of(_secrets).apply(text)


def safe_to_print(text: str) -> str:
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
    return "\n".join(map(safe_to_print, lines))


def mask_log_record(record: logging.LogRecord) -> bool:
    """Mask a record's message and traceback. As a logger's filter, it lets every record through."""
    text = "\n".join(map(safe_to_print, record.getMessage().split("\n")))
    if record.exc_info and record.exc_info[1]:
        text += f"\n{shown_traceback(record.exc_info[1])}"
    record.msg, record.args, record.exc_info, record.exc_text = "%s", (text,), None, None
    return True
