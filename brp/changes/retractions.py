"""Undoes a load, by adding rows."""

from dataclasses import replace

from brp.changes import holds
from brp.changes.approvals import ChangeContext, Signature
from brp.changes.holds import reopen_unwitnessed
from brp.changes.outcomes import Retraction
from brp.core.errors import Code, PlatformError
from brp.core.text import Row, counted
from brp.datasets.catalogue import DATASETS
from brp.outbox.alerts import rate_held
from brp.outbox.messages import record_alert
from brp.rates.snapshots import take_snapshot
from brp.rates.stored import count_stored
from brp.warehouse.schema import query
from brp.warehouse.session import Session


def live_copies(session: Session, run_id: str) -> list[Row]:
    """Find a load and every other live load of the same file. One that failed or is retracted has none."""
    found = session.rows(query("loads.run"), run_id=run_id)
    if not found:
        raise PlatformError(Code.RUN_NOT_FOUND, f"there is no load with the id {run_id}")
    same_file = {name: found[0][name] for name in ("source_version", "provider_id", "reading")}
    copies = session.rows(query("loads.live_copies"), **same_file)
    return copies if any(copy["run_id"] == run_id for copy in copies) else []


def describe(session: Session, runs: list[Row]) -> str:
    """Say what retracting some loads of one file would take with it."""
    rates = sum(count_stored(session, dataset, run["load_seq"]) for dataset in DATASETS.values() for run in runs)
    loads = f"{counted(len(runs), 'load')} of {runs[0]['provider_id']} from {runs[0]['origin']}"
    return f"{loads}, with {counted(rates, 'rate')}"


def retract(session: Session, runs: list[Row], context: ChangeContext) -> Retraction:
    """Undo some loads of one provider, and reopen the holds that they had released."""
    retraction, now = _withdraw(session, runs, context.signed), context.signed.at
    reopened = reopen_unwitnessed(session, retraction.run_ids, context.policy, now)
    until = holds.served_until(session, (hold["dataset"] for hold in reopened))
    for hold in reopened:
        alert = rate_held(
            f"{runs[0]['run_id']}:{hold['id']}", hold["provider_id"], [hold | {"hold_id": hold["id"]}], until
        )
        record_alert(session, alert, context.alert_destination, now)
    return replace(retraction, reopened=reopened)


def _withdraw(session: Session, runs: list[Row], signed: Signature) -> Retraction:
    withdrawn, kept = dict.fromkeys(DATASETS, 0), 0
    for run in runs:
        row = {"load_seq": run["load_seq"], "reason": signed.reason, "retracted_by": signed.by, "written_at": signed.at}
        session.append("retractions", [row])
    for dataset in DATASETS.values():
        sql = query("loads.orphans", table=dataset.name, stored=", ".join(dataset.stored))
        for run in runs:
            if count := count_stored(session, dataset, run["load_seq"]):
                orphans = session.frame(
                    sql, dataset=dataset.name, provider_id=run["provider_id"], load_seq=run["load_seq"]
                )
                session.append_frame(dataset.name, orphans)
                withdrawn[dataset.name] += count - orphans.height
                kept += orphans.height
    if runs:
        take_snapshot(session, runs[0]["provider_id"], signed.at)
    return Retraction([run["run_id"] for run in runs], {name: n for name, n in withdrawn.items() if n}, kept)
