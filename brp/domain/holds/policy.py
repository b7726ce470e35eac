"""The settings that bear on holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from brp.domain.holds.ranges import RangeSettings


@dataclass(frozen=True)
class Policy:
    limits: Mapping[str, Decimal | None] = field(default_factory=dict)
    ranges: RangeSettings = field(default_factory=dict)
    needs_second_person: bool = False
