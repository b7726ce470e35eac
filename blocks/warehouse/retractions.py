"""Undoes a load, by adding rows."""

from datetime import datetime

from blocks.warehouse.fx_snapshots import take_snapshot
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.datasets.catalogue import DATASETS
from domain.errors import Code, PlatformError
from domain.outcomes import Retraction
from domain.rows import Row


def retract(session: Session, run_id: str, reason: str, by: str, now: datetime) -> Retraction:
    """Every load of the same file goes with it. Retracting twice changes nothing."""
    found = session.rows(query("loads.run"), run_id=run_id.strip().lower())
    if not found:
        raise PlatformError(Code.RUN_NOT_FOUND, f"there is no load with the id {run_id}")
    same_file = {name: found[0][name] for name in ("source_version", "provider_id", "reading")}
    copies = session.rows(query("loads.live_copies"), **same_file)
    is_live = any(copy["run_id"] == found[0]["run_id"] for copy in copies)
    return _retract(session, copies if is_live else [], reason, by, now)


def retract_source(session: Session, source: str, reason: str, now: datetime) -> None:
    _retract(session, session.rows(query("loads.live_runs_of_source"), source=source), reason, "brp", now)


def _retract(session: Session, runs: list[Row], reason: str, by: str, now: datetime) -> Retraction:
    """The runs are one provider's."""
    withdrawn, kept = dict.fromkeys(DATASETS, 0), 0
    for run in runs:
        row = {"load_seq": run["load_seq"], "reason": reason, "retracted_by": by, "written_at": now}
        session.append("retractions", [row])
    for dataset in DATASETS.values():
        sql = query("loads.orphans", table=dataset.name, stored=", ".join(dataset.stored))
        for run in runs:
            if count := session.value(query("loads.count_rows", table=dataset.name), load_seq=run["load_seq"]):
                orphans = session.frame(
                    sql, dataset=dataset.name, provider_id=run["provider_id"], load_seq=run["load_seq"]
                )
                session.append_frame(dataset.name, orphans)
                withdrawn[dataset.name] += count - orphans.height
                kept += orphans.height
    if runs:
        take_snapshot(session, runs[0]["provider_id"], now)
    vouched = [hold for run in runs for hold in session.rows(query("holds.released_by_run"), run_id=run["run_id"])]
    return Retraction([run["run_id"] for run in runs], {name: n for name, n in withdrawn.items() if n}, kept, vouched)
