"""What a run or a command brings to a change of the warehouse."""

from collections.abc import Collection
from dataclasses import dataclass

from blocks.warehouse.decisions import Signature
from domain.holds.policy import Policy


@dataclass(frozen=True)
class Terms:
    signed: Signature
    policy: Policy
    trace_id: str
    alert_destination: str | None
    publishers: Collection[str] = ()
    """The providers that have a feed or a file of their own, so that a person can only correct their rates."""
