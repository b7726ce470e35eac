"""What a file cannot always say about itself."""

from dataclasses import dataclass
from typing import Literal

from brp.domain.reading.numbers import DecimalMark

Epoch = Literal["s", "ms"]


@dataclass(frozen=True)
class Spelling:
    """How a file writes dates and numbers. None leaves it to the file, which is refused if it is ambiguous."""

    day_first: bool | None = None
    decimal_mark: DecimalMark | None = None
    epoch: Epoch | None = None
    """Times are counts of this unit since 1970."""
