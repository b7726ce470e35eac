"""Which changes wait for a second person, and who counts as one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from brp.domain.errors import Code, PlatformError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Request:
    """A request is a change that one person has asked for and another must approve."""

    kind: Literal["release", "retraction", "order", "withdrawal", "write-back", "close", "removal"]
    subject: str
    """This is the id of a hold, a load or an override; a new order as JSON; or a digest of what would change."""
    summary: str


def is_same_person(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def is_second_person(first: str, second: str) -> bool:
    """Say whether two identities are surely two people. One person may have both a login and an account."""
    return not is_same_person(first, second) and first.partition(":")[0] == second.partition(":")[0]


def require_second_person(proposed_by: str, approver: str) -> None:
    if is_same_person(proposed_by, approver):
        raise PlatformError(Code.SECOND_PERSON_NEEDED, f"{approver} proposed this change")
    if not is_second_person(proposed_by, approver):
        cause = f"{proposed_by} proposed it, and {approver} could be the same person"
        remedy = f"Approve it under another {proposed_by.partition(':')[0]} identity."
        raise PlatformError(Code.SECOND_PERSON_NEEDED, cause, remedy)


def rows_needing_approval(is_typed: bool, is_download: bool) -> pl.Expr | None:
    """Build the filter for the rows that wait for approval, in a load under a publisher's name.

    Every row of a person's own table waits. When a person supplies a publisher's file, only the rows that change a
    stored rate wait. A download comes straight from the publisher, so nothing waits and the result is None.
    """
    import polars as pl  # Commands that only decide never get here.

    if is_download:
        return None
    return pl.col("valid_at" if is_typed else "replaces").is_not_null()
