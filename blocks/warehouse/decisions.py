"""The record of who released, dismissed or approved what."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from blocks.warehouse.session import Session

PLATFORM = "brp"


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    at: datetime


Decision = Literal["released", "dismissed", "superseded", "reopened", "approved"]


def decide(session: Session, id_: str, decision: Decision, signed: Signature) -> None:
    row = {"decision_seq": session.next("decisions", "decision_seq"), "subject_id": id_, "decision": decision}
    session.append("decisions", [row | {"reason": signed.reason, "decided_by": signed.by, "written_at": signed.at}])
