"""Strips from a descriptor whatever is not the other party's name."""

import re
import unicodedata

from brp.categorisation.words import is_where, trade_of

_PROCESSORS = "SQ|SP|SMP|ZLR|ZTL|LS|LSP|TST|PP|PAYPAL|SUMUP|IZ|EZI|WINDCAVE|POLI|AFTERPAY|ZIP|WPY|IN|BLS|PY|DNH|LIV|DBS"
_CARD_WORDS = (
    "POS(?: W/D| DEP)?|CASH OUT|EFT-?POS|VISA|MASTERCARD|DEBIT|CREDIT|CARD|PURCHASE|AUTHORISATION|PAYWAVE"
    "|CONTACTLESS|SP|SQ|DF|AFTERPAY|(?:APPLE|GOOGLE) PAY|REFUND|RETURN|REVERSAL|PENDING|V[0-9]{4}"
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
    r"|(?=[0-9X*-]*[0-9]{4})[0-9X*-]{4,}\b))+"
)
_TAIL = re.compile(
    r"\b(?:CARD(?: NO\.)?|VALUE DATE|REF|RECEIPT(?: NO)?)\b:? *[0-9X*~].*|\bWWW\.|-[0-9]{2}:[0-9]{2}\b"
    r"|(?: - (?:VISA|EFTPOS|DIRECT|BPAY|OSKO)| (?:COMMBANK APP|NETBANK|BPAY|TAP AND PAY))\b.*"
)
_NUMBER = re.compile(r"\S*[0-9]\S*[0-9]\S*[0-9]\S*|(?=\S{8})\S*[0-9][A-Z]+[0-9]\S*")
"""This matches the id of a card, terminal, store or order: a word with three digits or more, or a long jumble."""
_GLUED_NUMBER = re.compile(r"^([A-Z]{4,})[0-9]{3,}$")
_WORD, _MARKS = re.compile(r"[^\W_]+"), re.compile("[\u0300-\u036f'\N{RIGHT SINGLE QUOTATION MARK}]")
_BANK_WORDS = "TRANSFER TFR TO FROM PAYMENT PAY BILL BPAY OSKO PAYID AP AUTOMATIC INTERNET ONLINE ACCOUNT PAYPAL SQ THE"


def words_of(text: str) -> list[str]:
    """Split text into words in capitals, without accents or punctuation."""
    return _WORD.findall(_MARKS.sub("", unicodedata.normalize("NFKD", text.upper())))


def without_noise(description: str) -> list[str]:
    """Return a descriptor's words without what banks and payment processors add to a name. Place names are kept."""
    text = " ".join(description.upper().split())
    words = words_of(_TAIL.sub(" ", _PREFIX.sub("", text)))
    return [kept for word in words if (kept := word if word.isalpha() else _without_number(word))] or words_of(text)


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
    return "" if _NUMBER.fullmatch(word) else word
