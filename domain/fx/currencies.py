"""Which three letters are a currency."""

from functools import cache

from babel.numbers import list_currencies

HOME_CURRENCIES = ("NZD", "AUD")
ALIASES = {"SDR": "XDR"}
_PLACEHOLDERS = {"XXX", "XTS"}


@cache
def real_currencies() -> frozenset[str]:
    """Withdrawn ones too, so that history loads."""
    return frozenset(list_currencies() - _PLACEHOLDERS)
