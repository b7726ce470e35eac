"""Reads a shop's name and its place from a descriptor alone, for a merchant that no directory knows."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from hashlib import md5

from brp.categorisation.localities import ABROAD, Location, place_at_end
from brp.categorisation.words import (
    COMPANY_SUFFIXES,
    is_a_number,
    is_company,
    is_personal,
    names_someone,
    trade_of,
    without_wording,
    words_of,
)

_PIECE = re.compile(r"[^\s*\\|,]+")
_PROCESSOR = re.compile(r"^\W*[A-Za-z]{2,3} ?\*(?= ?[^\W\d])")
_GLUED_NUMBER = re.compile(r"(?<=[^\W\d]{4})[#-]?[0-9]{3,}\b|#[0-9]+")
_FOREIGN_MONEY = re.compile(r"\b(?:USD|EUR|GBP|CAD|JPY|SGD) ?[0-9]")
_LONGEST_STORE_NUMBER = 4
"""A longer number may be a card's or an account's, and never goes into a name."""
_MONTH_OR_NUMBER = re.compile("JAN|FEB|APR|JUN|JULY?|AUG|SEPT?|OCT|NOV|DEC|[0-9]+")
"""A biller may end its name with the month. MAR, MAY and JUNE are left, since they end names such as CAFE DEL MAR."""
_GAP = re.compile(r"\S\s{2,}\S")
_LEGAL_ENDING = re.compile(r"(?: (?:PTY(?: ?L(?:TD?|IM?I?T?E?D?)?)?|PT|P ?L|LTD?|LIMIT(?:ED?)?|INC))+$")
_SMALL_WORDS = frozenset({"AND", "AT", "BY", "FOR", "IN", "OF", "ON", "THE", "TO"})
_SHORTENED = frozenset({"DR", "MR", "MRS", "MS", "MT", "RD", "ST", "CTR", "LTD"})
_DOMAINS = ("com", "co", "net", "org", "nz", "au")
_RUN_OF_LETTERS = re.compile(r"\b[^\W\d_]+")


@dataclass(frozen=True)
class Shop:
    name: str | None
    location: Location | None
    name_and_place: str
    """This is the name with the words that were taken for its place, which a list of places may show to be its own."""
    may_be_cut: bool
    has_place_or_store_number: bool
    country: str | None


def read_shop(description: str, country: str | None = None) -> Shop:
    """Take the bank's wording, the processor, the numbers, the place and any company suffix from a descriptor."""
    text = _GLUED_NUMBER.sub(r" \g<0> ", without_wording(_PROCESSOR.sub("", description)))
    pieces, words, numbers = list[str](), list[str](), dict[int, str]()
    for piece in _PIECE.findall(text.replace("# ", "#")):
        word = "".join(words_of(piece)) or piece
        if is_a_number(word) or (piece[0] == "#" and word.isdigit()):
            numbers.setdefault(len(words), word)
        elif word.isalnum() or (word in "&+" and words):
            pieces.append(piece)
            words.append(word)
    is_expected = any(0 < at < len(words) for at in numbers) or bool(_GAP.search(description))
    country = ABROAD if _FOREIGN_MONEY.search(description) else country
    place_starts, location, country = place_at_end(words, 1, is_expected, country)
    if location and all(map(is_personal, words[:place_starts])):  # JAMES HAMILTON is in no town.
        place_starts, location = place_starts + len(words_of(location.locality or "")), None
    end, may_be_cut = _end_of_name(words[:place_starts], numbers)
    shown = [_in_ordinary_capitals(piece, 0 < at < end - 1) for at, piece in enumerate(pieces[:end])]
    store_numbers = {at: number for at, number in numbers.items() if len(number) <= _LONGEST_STORE_NUMBER}
    if shown and not names_someone(" ".join(words[:end])):  # Only its number or its town tells one CAFE from another.
        shown.append(store_numbers.get(end) or (location and location.locality) or "")
    name, is_placed = " ".join(shown).strip(" -.,/("), place_starts < len(words) or bool(store_numbers)
    return Shop(name or None, location, " ".join(words), may_be_cut, is_placed, country)


def _end_of_name(words: list[str], numbers: Collection[int]) -> tuple[int, bool]:
    """Count the words of a name, and say whether more may have been cut off. `numbers` says where numbers stood.

    What follows a store's number or a company's suffix is a place, even an unknown one, unless it names the trade.
    """
    stops = {*numbers, *(at for at, word in enumerate(words) if word in COMPANY_SUFFIXES)}
    end = min((at for at in stops if 0 < at < len(words) and not any(map(trade_of, words[at:]))), default=len(words))
    suffix = _LEGAL_ENDING.search(" ".join(words[:end]))
    may_be_cut = not (suffix or is_company(words))
    end -= suffix[0].count(" ") if suffix else 0
    while end > 1 and (words[end - 1] in ("&", "+", "AND") or (end > 2 and _MONTH_OR_NUMBER.fullmatch(words[end - 1]))):
        end -= 1
    return end, may_be_cut


def merchant_id(name: str) -> str:
    """Give the id of a merchant's name, which its capitals, spaces and punctuation do not change."""
    return md5("".join(words_of(name)).encode(), usedforsecurity=False).hexdigest()[:16]


@lru_cache(maxsize=2**15)
def _in_ordinary_capitals(piece: str, is_within: bool) -> str:
    """Write JOE'S as Joe's and MCBRIDE as McBride. Initials stay as they are, and so does a word in both cases."""
    capitals = piece.upper()
    if piece not in (capitals, piece.lower()):
        return piece
    if capitals in _SMALL_WORDS and is_within:
        return piece.lower()
    return _RUN_OF_LETTERS.sub(_capitalised, piece.lower())


def _capitalised(letters: re.Match[str]) -> str:
    word, before = letters[0], letters.string[: letters.start()]
    is_after_an_apostrophe = before.endswith(("'", "\N{RIGHT SINGLE QUOTATION MARK}")) and before[:-1] not in ("", "o")
    if is_after_an_apostrophe or (before.endswith(".") and word in _DOMAINS):
        return word
    if word.isascii() and set(word).isdisjoint("aeiouy") and word.upper() not in _SHORTENED:
        return word.upper()
    return f"Mc{word[2:].capitalize()}" if word.startswith("mc") else word.capitalize()
