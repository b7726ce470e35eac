"""Who makes a change to the warehouse, and the settings that bear on it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from brp.domain.holds.policy import Policy

PLATFORM = "brp"
"""The name in which the platform signs what it decides by itself."""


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
    """The provider order to give the warehouse if it is new."""
    publishers: Collection[str] = ()
    """The providers that have a feed or a file of their own, so that a person can only correct their rates."""
