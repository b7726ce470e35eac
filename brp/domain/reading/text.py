"""Turns a file's bytes into text."""


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark."""
    from bs4.dammit import UnicodeDammit  # Slow to import.

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
