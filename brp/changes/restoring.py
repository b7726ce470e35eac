"""A restore from a backup, as a change. It must not let one person undo what two have signed."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from brp.changes.decisions import Threshold
from brp.changes.effect import ServedRates, compare, served_rates
from brp.changes.ledger import Signature, decide, record_change
from brp.changes.overrides import Suspension, Withdrawal
from brp.changes.path import Change, ChangeContext, NothingToDoError
from brp.changes.policy import Policy, read_policy, record_order, record_policy
from brp.changes.retractions import Retraction
from brp.core.errors import PlatformError
from brp.core.text import Row
from brp.core.vocabulary import LATEST
from brp.datasets.catalogue import DATASETS
from brp.rates.board_store import remake_board, suspended_names
from brp.rates.order import Order
from brp.rates.snapshots import read_order
from brp.warehouse.schema import query
from brp.warehouse.session import Session


@dataclass(frozen=True)
class WarehouseState:
    """This is what stood in a warehouse just before a backup replaced it. One that was damaged has nothing."""

    policy: Policy = field(default_factory=Policy)
    order: Order = field(default_factory=Order)
    thresholds: frozenset[str] = frozenset()
    ended: frozenset[str] = frozenset()
    """These are the ids of the loads that were retracted, and of the overrides that had ended."""
    suspended: frozenset[str] = frozenset()
    run_ids: frozenset[str] = frozenset()
    settled: tuple[Row, ...] = ()
    """These changes had been made, approved or dismissed."""
    served: dict[str, ServedRates] = field(default_factory=dict)


def read_state(session: Session) -> WarehouseState:
    thresholds = (f"{key} {value.normalize():f}" for key, value in session.run(query("policy.thresholds"))[1])
    return WarehouseState(
        policy=read_policy(session),
        order=read_order(session),
        thresholds=frozenset(thresholds),
        ended=frozenset(id_ for (id_,) in session.run(query("changes.ended"))[1]),
        suspended=frozenset(suspended_names(session)),
        run_ids=frozenset(id_ for (id_,) in session.run(query("changes.run_ids"))[1]),
        settled=tuple(session.rows(query("changes.settled"))),
        served=served_rates(session, dict.fromkeys(DATASETS, LATEST)),
    )


@dataclass
class Restore(Change):
    """This marks a warehouse as restored. If the second-person rule was on, it keeps what stood until then.

    That is the policy with its order and thresholds, each retraction and suspension, and each override's end.
    """

    kind = "restore"
    before: WarehouseState
    summary: str

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        last = {
            "last_load_seq": session.next("runs", "load_seq") - 1,
            "last_message_seq": session.next("outbox", "message_seq") - 1,
        }
        session.append("restores", [last | {"written_at": context.asker.at}])
        before, restored = self.before, read_state(session)
        if before.policy.needs_second_person:
            _keep(
                session,
                before,
                restored,
                replace(context, asker=replace(context.asker, reason="it stood before the restore")),
            )
        _keep_the_record(session, before, restored)
        remake_board(session, context.asker.at, only_fetched=before.policy.guards(is_fetched=False))
        if not before.served:
            return []
        effect = compare(
            before.served, read_state(session).served, before.policy.tolerances, before.policy.setting("required_pairs")
        )
        self.summary += f". Effect: {effect.headline}"
        return (
            [*effect.lines(), "A write-back leaves a consumer's later rows as they are, as strays."]
            if effect.shifts
            else []
        )


def _keep(session: Session, before: WarehouseState, restored: WarehouseState, context: ChangeContext) -> None:
    if before.policy.differences(restored.policy):
        record_policy(session, before.policy, context.signed)
    for scope in sorted({*before.order.lists, *restored.order.lists}):
        if before.order.lists.get(scope) != restored.order.lists.get(scope):
            record_order(session, scope, before.order.lists.get(scope, ()), context.signed)
    again: list[Change] = list(map(Threshold, sorted(before.thresholds - restored.thresholds)))
    again += map(Suspension, sorted(before.suspended - restored.suspended))
    for id_ in sorted(before.ended - restored.ended):
        again += [Retraction(id_), Withdrawal(id_)]
    for change in again:
        with suppress(PlatformError, NothingToDoError):  # The backup has no such load or override in force.
            change.prepare(session, context)
            change.apply(session, context)


def _keep_the_record(session: Session, before: WarehouseState, restored: WarehouseState) -> None:
    """Add the changes that the backup lacks to its ledger, so that their authors are never lost."""
    known = {change["id"] for change in restored.settled}
    for change in (each for each in before.settled if each["id"] not in known):
        proposed = Signature(change["proposed_by"], change["reason"], change["proposed_at"])
        summary = f"{change['summary']} (before a restore)"
        id_ = record_change(session, change["kind"], "", summary, proposed, is_applied=change["status"] == "applied")
        if change["decided_by"] and change["status"] != "applied":
            decide(
                session,
                id_,
                change["status"],
                Signature(change["decided_by"], change["decision_reason"], change["decided_at"]),
            )
