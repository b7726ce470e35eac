"""Which three letters are a currency."""

from datetime import date
from functools import cache

from babel.core import get_global
from babel.numbers import list_currencies

HOME_CURRENCIES = ("NZD", "AUD")
ALIASES = {"SDR": "XDR"}
MINOR_UNIT = "^(?:[A-Z]{2}[a-z]|(?i:GBX|ZAC|ZAX|ILA|USC|USX|NZC|AUC|EUX|KWF))$"
"""Markets write pence, cents and agorot with a small last letter (GBp, ZAc, USd) or with a code of their own."""
_PLACEHOLDERS = {"XXX", "XTS"}
_STILL_QUOTED = {"SVC"}
"""Babel ends the Salvadoran colón in 2001, but it keeps its ISO code and vendors quote it."""


@cache
def real_currencies() -> frozenset[str]:
    """Give every currency code, including withdrawn ones so that history can be loaded."""
    return frozenset(list_currencies() - _PLACEHOLDERS)


@cache
def withdrawal_dates() -> dict[str, date]:
    """Give the last day of each currency that no territory uses any more."""
    last_days: dict[str, date] = {}
    for uses in get_global("territory_currencies").values():
        for currency, _start, end, _is_tender in uses:
            last_day = date(*end) if end else date.max
            last_days[currency] = max(last_day, last_days.get(currency, date.min))
    return {code: day for code, day in last_days.items() if day != date.max and code not in _STILL_QUOTED}
