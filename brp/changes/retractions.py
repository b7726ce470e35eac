"""Undoes a load, by adding rows."""

from dataclasses import dataclass, field

from brp.changes import holds
from brp.changes.holds import reopen_unwitnessed
from brp.changes.ledger import Signature
from brp.changes.path import Change, ChangeContext, NothingToDoError
from brp.core.errors import Code, PlatformError
from brp.core.text import Row, counted
from brp.core.vocabulary import EARLIEST
from brp.datasets.catalogue import DATASETS
from brp.outbox.alerts import rate_held
from brp.outbox.messages import record_alert
from brp.rates.snapshots import take_snapshot
from brp.rates.stored import count_stored
from brp.warehouse.schema import query
from brp.warehouse.session import Session


@dataclass
class Retraction(Change):
    """This undoes a load and every other load of the same file, and reopens the holds that they had released."""

    kind = "retraction"
    subject: str
    """This is the load's run id."""
    _runs: list[Row] = field(default_factory=list)

    def prepare(self, session: Session, context: ChangeContext) -> None:
        if not (found := session.rows(query("loads.run"), run_id=self.subject)):
            raise PlatformError(Code.RUN_NOT_FOUND, f"there is no load with the id {self.subject}")
        same_file = {name: found[0][name] for name in ("source_version", "provider_id", "reading")}
        self._runs = runs = session.rows(query("loads.live_copies"), **same_file)
        if not any(run["run_id"] == self.subject for run in runs):
            raise NothingToDoError("Nothing to retract: that load failed, or is retracted already.")
        rates = sum(count_stored(session, dataset, run["load_seq"]) for dataset in DATASETS.values() for run in runs)
        loads = f"{counted(len(runs), 'load')} of {runs[0]['provider_id']} from {runs[0]['origin']}"
        self.summary = f"run {self.subject}: {loads}, with {counted(rates, 'rate')}"
        self.reach = {
            row["dataset"]: EARLIEST for row in session.rows(query("loads.datasets"), load_seq=runs[0]["load_seq"])
        }

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        run_ids, now = [run["run_id"] for run in self._runs], context.signed.at
        copies = f" and {counted(len(run_ids) - 1, 'other load')} of the same file" if run_ids[1:] else ""
        lines = [f"Retracted run {run_ids[0]}{copies}", *_withdraw(session, self._runs, context.signed)]
        reopened = reopen_unwitnessed(session, run_ids, context.policy.tolerances, now)
        until = holds.served_until(session, (hold.dataset for hold in reopened))
        for hold in reopened:
            alert = rate_held(f"{run_ids[0]}:{hold.id}", hold.provider_id, [vars(hold) | {"hold_id": hold.id}], until)
            record_alert(session, alert, context.alert_destinations, now)
            lines.append(f"  Reopened hold {hold.id}, which it had released: {hold.reason}")
        return lines


@dataclass
class TickRetraction(Change):
    """This lets a replayed file's ticks be withdrawn. They are not in the warehouse, so that is done afterwards."""

    kind = "tick retraction"
    subject: str
    summary: str

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        return [f"Retracted {self.summary}"]


def _withdraw(session: Session, runs: list[Row], signed: Signature) -> list[str]:
    """Retract some loads of one provider, keep the rows that another load repeated, and say how many went."""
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
    take_snapshot(session, runs[0]["provider_id"], signed.at)
    lines = [f"  {dataset}: {count:,} withdrawn" for dataset, count in withdrawn.items() if count]
    return lines + [f"  Kept {counted(kept, 'rate')} that another file has too."] * bool(kept)
