"""Replaces secrets in text, however they were encoded on the way."""

import html
import json
import re
from collections.abc import Iterable
from urllib.parse import quote

from brp.domain.secrets.finding import SECRET_NAME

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
