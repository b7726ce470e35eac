"""Who makes a change to the warehouse, and the settings that bear on it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from brp.domain.holds.policy import Policy

PLATFORM = "brp"
"""The platform signs its own decisions with this name."""


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    at: datetime


@dataclass(frozen=True)
class Terms:
    signed: Signature
    policy: Policy
    trace_id: str
    alert_destination: str | None
    first_order: tuple[str, ...] = ()
    """A new warehouse is given this provider order."""
    publishers: Collection[str] = ()
    """These providers have a feed or a file of their own, so a person can only correct their rates."""
