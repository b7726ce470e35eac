"""Tells whether the number that ends a file with no final line break has lost its last digits."""

import re
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from brp.core.errors import Code, PlatformError

_NUMBER = re.compile(r"[-+]?([0-9]+)[.,]?([0-9]*)")
_ROWS_THAT_SHOW_PLACES, _SHORT_RATE, _PLACES_OF_A_QUOTE = 4, 4, 4


class _Length(NamedTuple):
    digits: int
    places: int

    @property
    def whole_digits(self) -> int:
        return self.digits - self.places


def cut_short(location: str) -> PlatformError:
    """Make the error for a file that stops inside the row at this location."""
    return PlatformError(
        Code.FILE_DAMAGED,
        f"the file ends in the middle of {location}",
        "Download or export it again. If that row is complete, end it with a line break.",
    )


def is_cut_rate(last: str | None, above: Sequence[str | None]) -> bool:
    """Say whether a rate stops at its decimal mark, or has so few places beside those above it that some seem lost."""
    length, others = _length(last), list(filter(None, map(_length, above)))
    if not (last and length):
        return False
    return last.endswith((".", ",")) or _is_shorter_than_all(length, others) or _is_short_for_its_size(length, others)


def is_cut_amount(last: str | None, above: Sequence[str | None]) -> bool:
    """Say whether an amount lacks its cents, in a file that writes them even when they end in a zero."""
    length, others = _length(last), list(filter(None, map(_length, above)))
    keeps_zeros = any(cell and cell.endswith("0") for cell in above)
    return bool(length and keeps_zeros and _have_fixed_places(others) and length.places < others[0].places)


def _is_shorter_than_all(length: _Length, others: list[_Length]) -> bool:
    """Say whether a rate has fewer decimal places than all the others, in a way that chance would seldom give.

    Either several others have one number of places, or it is short and has two digits fewer than any of them.
    """
    if not others or any(other.places <= length.places for other in others):
        return False
    is_much_shorter = length.digits <= min(_SHORT_RATE, *(other.digits - 2 for other in others))
    return is_much_shorter or _have_fixed_places(others)


def _is_short_for_its_size(length: _Length, others: list[_Length]) -> bool:
    """Say whether a rate has fewer places than those of its size, so that yen rates say nothing of a dollar rate.

    Where their places vary, the file drops trailing zeros, so one place fewer than usual is ordinary.
    """
    peers = [other for other in others if other.whole_digits == length.whole_digits]
    usual = median_low([peer.places for peer in peers] or [0])
    if usual < _PLACES_OF_A_QUOTE and len(peers) < _ROWS_THAT_SHOW_PLACES:
        return False
    drops_zeros = any(peer.places != usual for peer in peers)
    return length.places < (usual - 1 if drops_zeros else usual)


def _have_fixed_places(lengths: list[_Length]) -> bool:
    return len(lengths) >= _ROWS_THAT_SHOW_PLACES and len({each.places for each in lengths}) == 1


def _length(cell: str | None) -> _Length | None:
    number = _NUMBER.fullmatch(cell or "")
    return _Length(digits=len(number[1] + number[2]), places=len(number[2])) if number else None
