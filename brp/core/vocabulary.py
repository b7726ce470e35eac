"""The currencies, tenors, benchmarks and countries that the platform knows, and what a bank may add to them."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import cache

from babel import Locale
from babel.core import get_global
from babel.numbers import get_currency_name, list_currencies

PAIR = ("base_currency", "quote_currency")
PLACE_FIELDS = ("region", "suburb", "property_subtype")

CURVE_TENORS = ("3M", "6M", "9M", "1Y", "18M", *(f"{years}Y" for years in range(2, 11)))
FORWARD_TENORS = ("ON", "TN", "1W", "1M", "3M", "6M", "1Y")
BILL_TENORS = ("1M", "2M", "3M", "4M", "5M", "6M")

POLICY_RATES = ("RBNZ_OCR", "RBA_OCR")
OVERNIGHT_RATES = (*POLICY_RATES, "AONIA", "NZONIA", "SOFR", "SONIA", "ESTR", "SARON", "TONA", "CORRA", "SORA", "EFFR")
"""These benchmarks have only the tenor ON, so a file need not state it."""
BENCHMARKS = (*POLICY_RATES, "BKBM", "BBSW", "NZ_BANK_BILL", "AU_BANK_BILL")
JURISDICTIONS = {
    **dict.fromkeys(["NZ", "NZL", "NZD", "NEW_ZEALAND"], "NZ"),
    **dict.fromkeys(["AU", "AUS", "AUD", "AUSTRALIA"], "AU"),
}

_FOUR_PLACES = "AUD CAD CHF CNH CNY DKK EUR GBP HKD NOK NZD SEK SGD USD ZAR"
PIP_SIZES = {"JPY": "0.01", **dict.fromkeys(_FOUR_PLACES.split(), "0.0001")}
"""This gives the size of a pip by quote currency. For any other currency vendors differ, so the file must say."""

HOME_CURRENCIES = ("NZD", "AUD")
ALIASES = {"SDR": "XDR"}
_OTHER_NAMES = {
    "CNY": "Renminbi,Chinese renminbi,Yuan renminbi,Chinese yuan renminbi",
    "GBP": "Sterling,Pound sterling,UK pound,UK pound sterling,GB pound,British pound sterling",
    "JPY": "Yen",
    "KRW": "Korean won",
    "NZD": "NZ dollar",
    "TWD": "Taiwan dollar",
}
MINOR_UNIT = "^(?:[A-Z]{2}[a-z]|(?i:GBX|ZAC|ZAX|ILA|USC|USX|NZC|AUC|EUX|KWF))$"
"""Markets write pence, cents and agorot with a small last letter (GBp, ZAc, USd) or with a code of their own."""
_PLACEHOLDERS = {"XXX", "XTS"}
_STILL_QUOTED = {"SVC"}
"""Babel ends the Salvadoran colón in 2001, but it keeps its ISO code and vendors quote it."""

_NAMED = {"ON": "ON", "OVERNIGHT": "ON", "TN": "TN", "TOMNEXT": "TN", "SN": "SN", "SPOTNEXT": "SN", "SW": "1W"}
_LENGTH = re.compile(
    r"(?:(?P<years>[0-9]{1,3}(?:\.[0-9]{1,2})?)(?:Y|YRS?|YEARS?))?(?:(?P<months>[0-9]{1,4})(?:M|MOS?|MTHS?|MONTHS?))?"
    r"|(?P<weeks>[0-9]{1,3})(?:W|WKS?|WEEKS?)|(?P<days>[0-9]{1,4})(?:D|DAYS?)"
)
_BEFORE_A_WEEK = ("ON", "TN", "SN")
_DAYS = {1: "ON", 7: "1W", **{30 * months: f"{months}M" for months in range(1, 7)}}

NAME_PATTERN = "^[A-Z0-9_.]{1,40}$"
"""Every benchmark, curve and jurisdiction has a name of this form."""
TENOR_PATTERN = "^(ON|TN|SN|[0-9]+[DWMY])$"
_EURO_AREA = "EU"

Pair = tuple[str, str]

EARLIEST, LATEST = date(1900, 1, 1), date(2200, 1, 1)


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


def currency_named(text: str) -> str | None:
    """Give the code of a currency in use from an English name, such as `Japanese yen`, `Japan Yen` or `Yen`."""
    return _currencies_by_name().get(_letters(text))


@cache
def _currencies_by_name() -> dict[str, str]:
    """Map each name to its currency. A name that two currencies share, such as `dollar`, stands for neither."""
    english, whole, meanings = Locale("en"), dict[str, str](), defaultdict[str, set[str]](set)
    for code in real_currencies() - withdrawal_dates().keys():
        names = [get_currency_name(code, count, english) for count in (None, 1, 2)]
        noun = re.sub(r" \(.*", "", names[1]).split()[-1]
        whole |= dict.fromkeys(map(_letters, names), code)
        for name in (noun, f"{noun}s", f"{english.territories.get(code[:2], code)} {noun}"):
            meanings[_letters(name)].add(code)
    unique = {name: code for name, (code, *others) in meanings.items() if not others and len(name) > 3}
    return unique | whole | {_letters(name): code for code, names in _OTHER_NAMES.items() for name in names.split(",")}


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", unicodedata.normalize("NFKD", text).lower())


def canonical_tenor(text: str) -> str | None:
    text = re.sub(r"[\s/_]|(?<=\w)-", "", text.upper())
    if text in _NAMED:
        return _NAMED[text]
    if not text or not (length := _LENGTH.fullmatch(text)):
        return None
    if length["weeks"]:
        return f"{int(length['weeks'])}W"
    if length["days"]:
        return _DAYS.get(int(length["days"]), f"{int(length['days'])}D")
    months = Fraction(length["years"] or 0) * 12 + int(length["months"] or 0)
    if not months or months.denominator != 1:
        return None
    return f"{months}M" if months % 12 else f"{months / 12}Y"


def tenor_months(tenor: str) -> int:
    """Count the months in a canonical tenor, which must be in months or years, such as 3M or 2Y."""
    return int(tenor[:-1]) * (12 if tenor.endswith("Y") else 1)


def length_in_days(tenor: str) -> int:
    """Give a canonical tenor's rough length, by which tenors are sorted."""
    if tenor in _BEFORE_A_WEEK:
        return _BEFORE_A_WEEK.index(tenor) - len(_BEFORE_A_WEEK)
    return int(tenor[:-1]) * {"D": 1, "W": 7, "M": 30, "Y": 360}[tenor[-1]]


@dataclass(frozen=True)
class Coverage:
    """A coverage lists what the settings add to the datasets' own tenors and names."""

    curve_tenors: tuple[str, ...] = ()
    forward_tenors: tuple[str, ...] = ()
    benchmarks: tuple[str, ...] = ()
    benchmark_tenors: tuple[str, ...] = ()
    jurisdictions: tuple[str, ...] = ()


def any_tenor(text: str) -> str:
    if not (tenor := canonical_tenor(text)):
        raise ValueError(f"{text} is not a tenor such as 2W, 9M or 15Y")
    return tenor


def curve_tenor(text: str) -> str:
    if (tenor := any_tenor(text))[-1] not in "MY":
        raise ValueError(f"a curve's tenor is a number of months or years, and {text} is not")
    return tenor


def benchmark_name(text: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name := spelled_as_name(text)):
        raise ValueError(f"{text} is not a name of up to 40 letters, digits and underscores")
    return name


def country_code(text: str) -> str:
    code = "GB" if text.upper() == "UK" else text.upper()
    if not (re.fullmatch("[A-Z]{2}", code) and code in Locale("en").territories):
        raise ValueError(f"{text} is not a country's two-letter code, such as US or GB, or {_EURO_AREA}")
    return code


def spelled_as_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().upper())
