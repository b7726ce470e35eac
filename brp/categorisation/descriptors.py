"""Strips from a card descriptor whatever is not the merchant's name."""

import re
import unicodedata

from brp.categorisation.categories import by_word

_PREFIX = re.compile(
    r"^(?:\W*(?:(?:SQ|SP|SMP|ZLR|ZTL|LS|LSP|TST|PP|PAYPAL|SUMUP|IZ|EZI|WINDCAVE|POLI|AFTERPAY|ZIP|WPY|IN|BLS) ?\*"
    r"|(?:POS(?: W/D)?|EFTPOS|VISA|MASTERCARD|DEBIT|CREDIT|CARD|PURCHASE|DIRECT DEBIT|PAYWAVE|CONTACTLESS|SP|SQ"
    r"|DF|DD|REFUND|AFTERPAY|V[0-9]{4}|[0-9]{1,2} ?(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[0-9]*)\b"
    r"|(?=[0-9X*-]*[0-9]{4})[0-9X*-]{4,}\b|[0-9]{1,2}/[0-9]{1,2}(?:/[0-9]{2,4})?\b))+"
)
_TAIL = re.compile(r"\b(?:CARD|VALUE DATE|REF)\b:? *[0-9X*].*|\bWWW\.")
_NUMBER = re.compile(r"\S*[0-9]\S*[0-9]\S*[0-9]\S*|(?=\S{8})\S*[0-9][A-Z]+[0-9]\S*")
"""This matches the id of a card, terminal, store or order: a word with three digits or more, or a long jumble."""
_GLUED_NUMBER = re.compile(r"^([A-Z]{4,})[0-9]{3,}$")
_PLACES = """
NZ NZL AU AUS NSW VIC QLD WA SA TAS ACT NT LTD LIMITED PTY INC AUCKLAND WELLINGTON CHRISTCHURCH HAMILTON TAURANGA
DUNEDIN QUEENSTOWN NAPIER NELSON ROTORUA SYDNEY MELBOURNE BRISBANE PERTH ADELAIDE CANBERRA HOBART DARWIN
NEWCASTLE GEELONG
"""
_BANK_WORDS = "TRANSFER TFR TO FROM PAYMENT PAY BILL BPAY OSKO PAYID AP AUTOMATIC INTERNET ONLINE ACCOUNT PAYPAL SQ THE"
_SUFFIXES = frozenset(_PLACES.split())


def words_of(text: str) -> list[str]:
    """Split text into words in capitals, without accents or punctuation."""
    plain = re.sub("[\u0300-\u036f'\N{RIGHT SINGLE QUOTATION MARK}]", "", unicodedata.normalize("NFKD", text.upper()))
    return re.findall(r"[^\W_]+", plain)


def without_noise(description: str) -> list[str]:
    """Return a descriptor's words without payment processors' prefixes and numbers. Place names are kept."""
    text = description.upper()
    words = words_of(_TAIL.sub(" ", _PREFIX.sub("", text)))
    words = [word for word in (_GLUED_NUMBER.sub(r"\1", word) for word in words) if not _NUMBER.fullmatch(word)]
    return words or words_of(text)


def merchant_key(words: list[str]) -> str:
    """Join the words into a merchant's name, dropping any trailing place, company suffix or store number."""
    end = len(words)
    while end > 1 and (words[end - 1] in _SUFFIXES or words[end - 1].isdigit()):
        end -= 1
    return " ".join(words[:end])


def names_someone(merchant: str) -> bool:
    """Say whether a cleaned name identifies a payee.

    TRANSFER TO and CAFE do not: only the numbers that were stripped tell one such payee from another.
    """
    words = [word for word in merchant.split() if word not in _BANK_WORDS.split() and not word.isdigit()]
    return any(not by_word(word) for word in words)
