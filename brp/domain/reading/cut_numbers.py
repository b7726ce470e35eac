"""Tells whether the number that ends a file with no final line break has lost its last digits."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_NUMBER = re.compile(r"[-+]?([0-9]+)[.,]?([0-9]*)")
_ROWS_THAT_SHOW_PLACES, _SHORT_RATE = 4, 4


class _Length(NamedTuple):
    digits: int
    places: int


def is_cut_rate(last: str | None, above: Sequence[str | None]) -> bool:
    """Say whether a rate has fewer decimal places than all those above it, in a way that chance would seldom give.

    Either several rates above it have one number of places, or it is short and has two digits fewer than any of them.
    """
    length, others = _length(last), list(filter(None, map(_length, above)))
    if not (length and others) or any(other.places <= length.places for other in others):
        return False
    is_much_shorter = length.digits <= min(_SHORT_RATE, *(other.digits - 2 for other in others))
    return is_much_shorter or _have_fixed_places(others)


def is_cut_amount(last: str | None, above: Sequence[str | None]) -> bool:
    """Say whether an amount lacks its cents, in a file that writes them even when they end in a zero."""
    length, others = _length(last), list(filter(None, map(_length, above)))
    keeps_zeros = any(cell and cell.endswith("0") for cell in above)
    return bool(length and keeps_zeros and _have_fixed_places(others) and length.places < others[0].places)


def _have_fixed_places(lengths: list[_Length]) -> bool:
    return len(lengths) >= _ROWS_THAT_SHOW_PLACES and len({each.places for each in lengths}) == 1


def _length(cell: str | None) -> _Length | None:
    number = _NUMBER.fullmatch(cell or "")
    return _Length(digits=len(number[1] + number[2]), places=len(number[2])) if number else None
