"""The one path that every change takes. Under the second-person rule, one person can stop a rate but cannot change one.

`make` applies a change in a transaction, and reads what is served before and after. If `SIGNERS` wants someone who has
not signed, it undoes the change and records a proposal with that effect. Nothing else can write a rate or a decision.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from hashlib import sha256
from types import MappingProxyType

from brp.changes import effect, ledger
from brp.changes.effect import Effect, Reach
from brp.changes.ledger import PLATFORM, RecordedChange, Signature
from brp.changes.policy import Policy, describe_differences, has_no_order_yet, read_policy, record_order, record_policy
from brp.core.errors import Code, PlatformError
from brp.rates.board_store import remake_board
from brp.rates.order import Scope
from brp.warehouse.session import Session, Warehouse


class Signers(Enum):
    """This says who must sign a change."""

    NOBODY = auto()
    """It is the platform's own work, or it only settles a proposal. It has no entry of its own in the ledger."""
    ONE = auto()
    TWO_UNDER_THE_RULE = auto()
    TWO = auto()


SIGNERS = {
    "fetch": Signers.NOBODY,
    "load that changes nothing": Signers.NOBODY,
    "refusal of a proposal": Signers.NOBODY,
    "adoption": Signers.NOBODY,
    "load that cannot be served": Signers.ONE,
    "dismissal": Signers.ONE,
    "first close": Signers.ONE,
    "restore": Signers.ONE,
    "suspension": Signers.ONE,
    "load": Signers.TWO_UNDER_THE_RULE,
    "release": Signers.TWO_UNDER_THE_RULE,
    "retraction": Signers.TWO_UNDER_THE_RULE,
    "tick retraction": Signers.TWO_UNDER_THE_RULE,
    "withdrawal": Signers.TWO_UNDER_THE_RULE,
    "resumption": Signers.TWO_UNDER_THE_RULE,
    "order": Signers.TWO_UNDER_THE_RULE,
    "policy": Signers.TWO_UNDER_THE_RULE,
    "threshold": Signers.TWO_UNDER_THE_RULE,
    "close": Signers.TWO_UNDER_THE_RULE,
    "removal": Signers.TWO_UNDER_THE_RULE,
    "write-back": Signers.TWO_UNDER_THE_RULE,
    "foreign-restore": Signers.TWO_UNDER_THE_RULE,
    "override": Signers.TWO,
}
"""This table says who must sign each case of change. docs/approvals.md gives it to users."""


@dataclass(frozen=True)
class ChangeContext:
    """This says who asks for a change, and under which settings."""

    asker: Signature
    trace_id: str
    alert_destinations: Sequence[str]
    wanted: Policy
    """The settings ask for this policy."""
    followed: Policy = field(default_factory=Policy)
    """The run has fetched its sources under this policy. It is empty if the run did not follow a stored one."""
    first_order: tuple[str, ...] = ()
    """A new warehouse is given this provider order."""
    may_approve: bool = True
    """If this is not set, the asker's signature never completes someone else's proposal."""
    reviewed: str | None = None
    """If this is given, the change is refused unless it still has this `Outcome.digest`."""
    policy: Policy = field(default_factory=Policy)
    """This policy is in force. The path fills it in, from the change's own transaction."""
    proposer: Signature | None = None
    """If someone else has proposed the change, the path fills in their signature."""

    @property
    def signed(self) -> Signature:
        """Give the one signature that names everyone who has signed."""
        if not self.proposer:
            return self.asker
        reason = "; ".join(filter(None, [self.proposer.reason, self.asker.reason]))
        return Signature(f"{self.proposer.by} and {self.asker.by}", reason, self.asker.at)


class NothingToDoError(Exception):
    """A change raises this when things are as it would make them. Its text says so."""


class Change(ABC):
    """A change is anything that alters what is served, or who may alter it."""

    kind: str
    subject: str = ""
    """This says what to change, so that the change can be made again from its proposal."""
    summary: str = ""
    details: Sequence[str] = ()
    """These say anything that a reviewer relies on and that the summary may leave out."""
    id_: str | None = None
    """Its entry in the ledger takes this id, if it has one."""
    reach: Reach = MappingProxyType({})
    wakes: tuple[str, ...] = ()
    """The write-backs of these datasets have work to do afterwards, besides those of the rates that change."""

    @property
    def case(self) -> str:
        """Name its row in `SIGNERS`. This is asked once it has been applied."""
        return self.kind

    def prepare(self, session: Session, context: ChangeContext) -> None:  # noqa: B027
        """Refuse the change if it cannot be made, and otherwise fill in its subject, its summary and its reach."""

    @abstractmethod
    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        """Append the change's rows, and say what was done."""

    def check(self, effect: Effect) -> None:  # noqa: B027
        """Refuse the change if its author has not accepted this effect."""

    def keep_waiting(self, session: Session, context: ChangeContext) -> None:  # noqa: B027
        """Store whatever an approval will need, besides the proposal."""

    def is_proposed_by(self, proposal: RecordedChange) -> bool:
        """Say whether a waiting proposal is for this same change."""
        return (proposal.kind, proposal.subject) == (self.kind, self.subject)


@dataclass(frozen=True)
class Outcome:
    said: list[str]
    """These lines say what was done or proposed."""
    effect: Effect | None = None
    proposal_id: str | None = None
    """If the change waits for approval, this is its proposal."""
    changed: frozenset[str] = frozenset()
    """The write-backs of these datasets now have work to do."""
    change: Change | None = None
    """This is the change that was made or proposed, unless there was nothing to do."""
    digest: str = ""
    """This identifies the change, whether it waits, and what it does to each series, whatever a feed's small moves."""

    def lines(self) -> list[str]:
        approval = [ledger.awaiting_approval(self.proposal_id)] if self.proposal_id else []
        return [*self.said, *(self.effect.lines() if self.effect else ()), *approval]


Chooser = Callable[[Session], Change]
"""A chooser finds a change in the warehouse, as by the id of its proposal."""


def make(
    warehouse: Warehouse,
    change: Change | Chooser,
    context: ChangeContext,
    *,
    is_dry_run: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> Outcome:
    """Make a change, or propose it, in one transaction. If it is refused for its effect, `say` is told that effect."""
    with warehouse.rolled_back() if is_dry_run else warehouse.writing() as session:
        session.is_making_a_change = True
        context = _with_policy(session, context)
        change = change if isinstance(change, Change) else change(session)
        try:
            change.prepare(session, context)
        except NothingToDoError as nothing:
            return Outcome([str(nothing)])
        waiting = (
            [each for each in ledger.waiting_proposals(session) if change.is_proposed_by(each)]
            if change.subject
            else []
        )
        proposer = _proposer(waiting, context.asker) if context.may_approve else None
        said, found = _apply(session, change, replace(context, proposer=proposer), say)
        is_signed = bool(proposer) + (context.asker.by != PLATFORM) >= _people_needed(change, context.policy)
        digest = _digest(change, found, is_signed)
        if context.reviewed not in (None, digest):
            raise PlatformError(Code.CHANGED_SINCE_REVIEW, "nothing was done, since this is no longer what was shown")
        if is_signed:
            _record(session, change, found, waiting, context.asker)
            changed = {*change.wakes, *(shift.dataset for shift in (found.shifts if found else ()))}
            return Outcome(said, found, changed=frozenset(changed), change=change, digest=digest)
        session.discard()
        return replace(_propose(session, change, found, _with_policy(session, context)), change=change, digest=digest)


def is_same_person(one: str, other: str) -> bool:
    """Compare two identities. A signed-in person's has their name in brackets, which may change and is ignored."""
    return one.partition(" (")[0].lower() == other.partition(" (")[0].lower()


def _digest(change: Change, found: Effect | None, is_signed: bool) -> str:
    shifts = sorted({(each.dataset, each.series, each.kind) for each in found.shifts}) if found else []
    return sha256(repr((change.kind, change.summary, change.details, shifts, is_signed)).encode()).hexdigest()[:16]


def _with_policy(session: Session, context: ChangeContext) -> ChangeContext:
    """Read the policy in force, after adopting the settings if one person may do that."""
    policy, wanted = read_policy(session), context.wanted
    signed = replace(context.asker, reason="the settings of a run")
    if wanted.is_adopted_over(policy) and wanted.differences(policy):
        if wanted.needs_second_person:
            wanted.require_sound()
        summary = describe_differences(wanted, policy) if policy.version else "the first policy"
        policy = record_policy(session, wanted.in_place_of(policy), signed)
        ledger.record_change(session, "policy", policy.digest, summary, signed, is_applied=True)
    if context.first_order and has_no_order_yet(session):
        signed = replace(signed, reason="BRP_PROVIDER_ORDER")
        record_order(session, Scope(), context.first_order, signed)
        summary = f"all data is served from {', '.join(context.first_order)}"
        ledger.record_change(session, "order", "", summary, signed, is_applied=True)
    _remake_board(session, context := replace(context, policy=policy))
    return context


def _remake_board(session: Session, context: ChangeContext) -> None:
    remake_board(session, context.asker.at, only_fetched=context.policy.guards(is_fetched=False))


def _proposer(waiting: list[RecordedChange], asker: Signature) -> Signature | None:
    """Find a proposer who is surely someone other than the asker.

    One person may have both a login and an account, so the two identities must be of one kind, such as `os:`.
    """
    for proposal in waiting:
        first = proposal.proposed_by
        if not is_same_person(first, asker.by) and first.partition(":")[0] == asker.by.partition(":")[0]:
            return Signature(first, proposal.reason, asker.at)
    return None


def _people_needed(change: Change, policy: Policy) -> int:
    under_the_rule = 2 if policy.needs_second_person else 1
    return {Signers.NOBODY: 0, Signers.ONE: 1, Signers.TWO_UNDER_THE_RULE: under_the_rule, Signers.TWO: 2}[
        SIGNERS[change.case]
    ]


def _apply(
    session: Session, change: Change, context: ChangeContext, say: Callable[[str], None]
) -> tuple[list[str], Effect | None]:
    """Apply a change, and work out its effect if it reaches any rate."""
    before = effect.served_rates(session, change.reach)
    said = change.apply(session, context)
    _remake_board(session, context)
    if not change.reach:
        return said, None
    after, policy = effect.served_rates(session, change.reach, before), context.policy
    found = effect.compare(before, after, policy.tolerances, policy.setting("required_pairs"))
    try:
        change.check(found)
    except PlatformError:
        for line in found.lines():
            say(line)
        raise
    return said, found


def _summary(change: Change, found: Effect | None) -> str:
    return f"{change.summary}. Effect: {found.headline}" if found else change.summary


def _record(
    session: Session, change: Change, found: Effect | None, waiting: list[RecordedChange], signed: Signature
) -> None:
    """Approve a change's proposals or, if it had none, record who made it."""
    for proposal in waiting:
        if proposal.id != change.subject:  # An override shares its proposal's id, and has approved itself.
            ledger.decide(session, proposal.id, "approved", signed)
    if not waiting and SIGNERS[change.case] is not Signers.NOBODY:
        summary = _summary(change, found)
        ledger.record_change(session, change.kind, change.subject, summary, signed, is_applied=True, id_=change.id_)


def _propose(session: Session, change: Change, found: Effect | None, context: ChangeContext) -> Outcome:
    """Record that a change waits for approval. If its author has proposed it already, that proposal stands."""
    change.keep_waiting(session, context)
    _remake_board(session, context)
    if not change.subject:  # It has turned out to have nothing that anyone could approve.
        return Outcome([])
    same = [each for each in ledger.waiting_proposals(session) if change.is_proposed_by(each)]
    id_ = next((each.id for each in same if is_same_person(each.proposed_by, context.asker.by)), None)
    id_ = id_ or ledger.record_change(
        session, change.kind, change.subject, _summary(change, found), context.asker, is_applied=False, id_=change.id_
    )
    return Outcome([f"Proposed {change.kind} {id_}: {change.summary}"], found, id_)
