"""Cleans a descriptor down to the other party's name, and reads what its words say: a trade, a place or a person."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

from brp.categorisation.categories import first_level, starter

_PROCESSORS = "SQ|SP|SMP|ZLR|ZTL|LS|LSP|TST|PP|PAYPAL|SUMUP|IZ|EZI|WINDCAVE|POLI|AFTERPAY|ZIP|WPY|IN|BLS|PY|DNH|LIV|DBS"
_CARD_WORDS = (
    "POS(?: W/D| DEP)?|CASH OUT|EFT-?POS|VISA|MASTERCARD|DEBIT|CREDIT|CARD|PURCHASE|AUTHORISATION|PAYWAVE"
    "|CONTACTLESS|SP|SQ|LS|DF|AFTERPAY|(?:APPLE|GOOGLE) PAY|REFUND|RETURN|REVERSAL|PENDING|V[0-9]{4}"
    "|(?:USD|EUR|GBP|AUD|NZD) [0-9.]+"
)
_PAYMENT_WORDS = (
    "DIRECT (?:DEBIT|CREDIT)|D/?D|D/C|DC(?! SHOES)|A/?P|B/P|AUTO(?:MATIC)? (?:PAYMENT|DRAWING)|BILL ?PAY(?:MENT)?|BPAY"
    "|PAY ?TO|PAY ?ID|OSKO|NPP|(?:FAST |MB |FUNDS )?TRANSFER|TFR|PAYMENT(?: BY AUTHORITY)?|PYMT|PMT|PAY(?! ?LESS)"
    "|WITHDRAWAL(?: ONLINE| MOBILE)?|DEPOSIT(?: ONLINE)?|ANZ (?:INTERNET|MOBILE|M-)[ ]?BANKING"
    "|(?:INTERNET|ONLINE)(?= (?:BPAY|BILL|TRANSFER|PAYMENT|BANKING))(?: BANKING)?|RECEIPT(?: NO)?|TO|FROM"
)
_DATE = "[0-9]{1,2} ?(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[0-9]*|[0-9]{1,2}/[0-9]{1,2}(?:/[0-9]{2,4})?"
_PREFIX = re.compile(
    rf"^(?:\W*(?:(?:{_PROCESSORS}) ?\*|(?:{_CARD_WORDS}|{_PAYMENT_WORDS}|{_DATE})\b"
    r"|(?=[0-9X*-]*[0-9]{4})[0-9X*-]{4,}\b))+",
    re.IGNORECASE,
)
_TAIL = re.compile(
    r"\b(?:CARD(?: NO\.)?|VALUE DATE|REF|RECEIPT(?: NO)?)\b:? *[0-9X*~].*|\bWWW\.|-[0-9]{2}:[0-9]{2}\b"
    r"| (?:USD|EUR|GBP|AUD|NZD) ?[0-9]+\.[0-9]{2}\b.*"
    r"|(?: - (?:VISA|EFTPOS|DIRECT|BPAY|OSKO)| (?:COMMBANK APP|NETBANK|BPAY|TAP AND PAY))\b.*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\S*[0-9]\S*[0-9]\S*[0-9]\S*|(?=\S{8})\S*[0-9][A-Z]+[0-9]\S*")
"""This matches the id of a card, terminal, store or order: a word with three digits or more, or a long jumble."""
_GLUED_NUMBER = re.compile(r"^([A-Z]{4,})[0-9]{3,}$")
_WORD, _MARKS = re.compile(r"[^\W_]+"), re.compile("[\u0300-\u036f'\N{RIGHT SINGLE QUOTATION MARK}]")
_BANK_WORDS = "TRANSFER TFR TO FROM PAYMENT PAY BILL BPAY OSKO PAYID AP AUTOMATIC INTERNET ONLINE ACCOUNT PAYPAL SQ THE"

_SHORTEST_STEM, _SHORTEST_CUT, _SHORTEST_GLUED = 4, 5, 2
_MOST_OTHER_NAMES = 3
COMPANY_SUFFIXES = frozenset({"LTD", "LIMITED", "PTY", "INC"})


def words_of(text: str) -> list[str]:
    """Split text into words in capitals, without accents or punctuation."""
    if text.isascii() and text.isalnum():
        return [text.upper()]
    return _WORD.findall(_MARKS.sub("", unicodedata.normalize("NFKD", text.upper())))


def without_noise(description: str) -> list[str]:
    """Return a descriptor's words without what banks and payment processors add to a name. Place names are kept."""
    words = words_of(without_wording(description))
    kept = [each for word in words if (each := word if word.isalpha() else _without_number(word))]
    return kept or words_of(description)


def without_wording(description: str) -> str:
    """Take from a descriptor what a bank or a payment processor writes before and after the other party."""
    return _TAIL.sub(" ", _PREFIX.sub("", " ".join(description.split())))


def is_a_number(word: str) -> bool:
    """Say whether a word in capitals is the id of a card, a terminal, a store or an order."""
    return not word.isalpha() and bool(_NUMBER.fullmatch(word))


def with_phrases(words: Sequence[str]) -> list[str]:
    """Put one word of a trade in place of each phrase that names it, such as MOTEL for MOTOR LODGE."""
    return _phrase_pattern().sub(lambda found: starter("names")["phrases"][found[0]], " ".join(words)).split()


def merchant_key(words: list[str]) -> str:
    """Join the words into a merchant's name, dropping any trailing place, company suffix or store number."""
    end = len(words)
    while end > 1 and is_where(words[end - 1]):
        end -= 1
    return " ".join(words[:end])


def names_someone(merchant: str) -> bool:
    """Say whether a cleaned name identifies a payee.

    TRANSFER TO and CAFE do not: only the numbers that were stripped tell one such payee from another.
    """
    return not all(word in _BANK_WORDS.split() or word.isdigit() or trade_of(word) for word in merchant.split())


def _without_number(word: str) -> str:
    word = _GLUED_NUMBER.sub(r"\1", word)
    return "" if is_a_number(word) else word


@cache
def word_list(name: str) -> frozenset[str]:
    """Give one of the lists of words in `data/names.toml`."""
    return frozenset(starter("names")[name].split())


def trade_in(words: Sequence[str]) -> str | None:
    """Give the category of the last word that names a trade, so that a HOTEL CAFE is a cafe. An address is no trade.

    The word BAR gives way to a food or a treatment just before it, so that neither a SUSHI BAR nor a NAIL BAR is a pub.
    """
    words = without_address(words)
    if "BAR" in words[1:]:
        at = words.index("BAR", 1)
        served = words[at - 1]
        if served in word_list("bar_foods") or first_level(trade_of(served) or "") in ("EATING_OUT", "PERSONAL_CARE"):
            del words[at]
    return next(filter(None, map(trade_of, reversed(words))), None)


def has_plain_trade(words: Sequence[str]) -> bool:
    """Say whether a name has a word such as SUPERETTE, which leaves little doubt, and no word of another trade."""
    if word_list("plain_trades").isdisjoint(words):
        return False
    words = without_address(words)
    trades = {first_level(trade) for trade in map(trade_of, words) if trade}
    return len(trades) == 1 and not word_list("plain_trades").isdisjoint(words)


@lru_cache(maxsize=2**16)
def trade_of(word: str) -> str | None:
    """Give the category of the trade that a word names, such as EATING_OUT/CAFE for ESPRESSO."""
    return _look_up("words", word)


@lru_cache(maxsize=2**16)
def hint_of(word: str) -> str | None:
    """Give the first-level category that a word leans towards, such as EATING_OUT for KITCHEN."""
    return _look_up("hints", word)


def trade_of_cut(word: str) -> str | None:
    """Give the trade of a word that a bank may have cut short, such as PHYSI, if only one trade starts that way."""
    return _trades_by_start().get(word)


@lru_cache(maxsize=2**16)
def trade_within(word: str) -> str | None:
    """Give the trade of a word that has one glued to its start or its end, such as CITYDENTAL."""
    sizes = range(len(word) - _SHORTEST_GLUED, _SHORTEST_STEM - 1, -1)
    return next(filter(None, (trade_of(word[-size:]) or trade_of(word[:size]) for size in sizes)), None)


def without_address(words: Sequence[str]) -> list[str]:
    """Drop each street's name and kind, such as CHURCH ST. The ST of ST KILDA follows no street's name."""
    streets = word_list("streets")
    if streets.isdisjoint(words):
        return list(words)
    dropped = set[int]()
    for at, word in enumerate(words):
        is_saint = word == "ST" and not word_list("saints").isdisjoint(words[at + 1 : at + 2])
        if at and word in streets and not is_saint:
            dropped |= {at - 1, at}
    return [word for at, word in enumerate(words) if at not in dropped]


def is_where(word: str) -> bool:
    """Say whether a word only tells where a merchant is: a place, a country, a company's suffix or a store number."""
    return word in _whereabouts() or word.isdigit()


def is_personal(word: str) -> bool:
    """Say whether a word is an initial, a title or a given name."""
    return (len(word) == 1 and word.isalpha()) or word in word_list("titles") or word in word_list("given_names")


def is_company(words: Sequence[str]) -> bool:
    return not COMPANY_SUFFIXES.isdisjoint(words)


def names_a_person(words: Sequence[str]) -> bool:
    """Say whether a payee's name starts as a person's does: J SMITH, MRS PATEL, SARAH JONES or SMITH J R."""
    if is_company(words) or len(words) < 2:
        return not word_list("relations").isdisjoint(words[:1]) and not words[1:]
    has_trade = any(trade_of(word) and word not in word_list("surnames") for word in words[:2])
    return not has_trade and (is_personal(words[0]) or is_personal(words[1]))


def is_only_a_name(words: Sequence[str]) -> bool:
    """Say whether some words could be just a person's name or a couple's, as in DAVID BAKER and JOHN AND MARY SMITH."""
    others = [word for word in words if word != "AND" and not is_personal(word)]
    is_named = names_a_person(words) or (len(words) > 1 and not word_list("family_names").isdisjoint(words))
    says_more = len(others) > 1 and any(map(hint_of, others))
    return is_named and not (is_company(words) or says_more) and len(others) <= _MOST_OTHER_NAMES


def _look_up(table: str, word: str) -> str | None:
    """Find a word's category in a table, by the whole word or else by a stem that the table ends with a star."""
    categories = _categories(table)
    stems = (f"{word[:size]}*" for size in range(_SHORTEST_STEM, len(word) + 1))
    return next((categories[key] for key in (word, *stems) if key in categories), None)


@cache
def _phrase_pattern() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(starter('names')['phrases'])})\b")


@cache
def _whereabouts() -> frozenset[str]:
    return word_list("places") | word_list("suffixes")


@cache
def _categories(table: str) -> dict[str, str]:
    return {word: category for category, words in starter(table).items() for word in words.split()}


@cache
def _trades_by_start() -> dict[str, str | None]:
    found = dict[str, str | None]()
    for word, category in _categories("words").items():
        for start in (word[:size] for size in range(_SHORTEST_CUT, len(word))):
            found[start] = category if found.get(start, category) == category else None
    return found
