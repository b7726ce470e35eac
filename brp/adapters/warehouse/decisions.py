"""The record of who released, dismissed or approved what."""

from brp.adapters.warehouse.session import Session
from brp.domain.terms import Signature
from brp.domain.transitions import Decision


def decide(session: Session, id_: str, decision: Decision, signed: Signature) -> None:
    row = {"decision_seq": session.next("decisions", "decision_seq"), "subject_id": id_, "decision": decision}
    session.append("decisions", [row | {"reason": signed.reason, "decided_by": signed.by, "written_at": signed.at}])
