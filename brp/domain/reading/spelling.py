"""What a file cannot always say about itself."""

from dataclasses import dataclass
from typing import Literal

from brp.domain.reading.numbers import DecimalMark

Epoch = Literal["s", "ms"]


@dataclass(frozen=True)
class Spelling:
    """A spelling says how a file writes dates and numbers.

    A field that is None is worked out from the file, which is refused if it is ambiguous.
    """

    day_first: bool | None = None
    decimal_mark: DecimalMark | None = None
    epoch: Epoch | None = None
    """If this is set, times are counts of this unit since 1970."""
