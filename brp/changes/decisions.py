"""The changes that settle something: a hold, a proposal, a consumer's table or the policy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import polars as pl

from brp.changes import holds, ledger
from brp.changes.ledger import Hold, RecordedChange
from brp.changes.outcomes import describe_closed
from brp.changes.path import Change, ChangeContext, NothingToDoError
from brp.changes.policy import Policy, compare, describe_differences, keep_entries, read_proposed_policy, record_policy
from brp.checks.screen import Cause
from brp.core.errors import Code, PlatformError
from brp.core.text import Row, counted
from brp.outbox.alerts import first_few
from brp.warehouse.session import Session

RELEASABLE = ("open", "superseded", "dismissed")


@dataclass
class Release(Change):
    """This accepts held rates: those of some holds, or of all the open holds of a load."""

    kind = "release"
    ids: Sequence[str]
    _holds: list[Hold] = field(default_factory=list)

    def prepare(self, session: Session, context: ChangeContext) -> None:
        self._holds = holds.find_all(session, self.ids, *RELEASABLE)
        self.subject, self.reach = " ".join(sorted(hold.id for hold in self._holds)), {}
        self.details = list(map(_described, self._holds))
        self.summary = first_few(self.details, ", ")
        for hold in self._holds:
            first = holds.read_rows(session, hold).select(pl.min("rate_date")).item()
            self.reach = {**self.reach, hold.dataset: min(first, self.reach.get(hold.dataset, first))}

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        lines = []
        for hold in self._holds:
            closed = holds.release(session, hold, context.signed, context.policy.tolerances)
            lines += [f"Released {_described(hold)}", *map(describe_closed, closed)]
        if any(hold.status != "open" for hold in self._holds):
            lines.append("Wherever a later load has replaced one of these rates, that later rate still stands.")
        return lines

    @property
    def is_drastic(self) -> bool:
        """Say whether any of the rates is past its limit or of the wrong size, even if it would not be served now."""
        return any(hold.cause in (Cause.JUMP, Cause.RANGE) for hold in self._holds)

    def is_proposed_by(self, proposal: RecordedChange) -> bool:
        """Say whether a proposal is to release these holds. The rates of a load that waits are held meanwhile."""
        return proposal.kind in ("release", "load") and proposal.subject == self.subject


@dataclass
class Dismissal(Change):
    """This discards held rates: those of some holds, or of all the open holds of a load."""

    kind = "dismissal"
    ids: Sequence[str]
    _holds: list[Hold] = field(default_factory=list)

    def prepare(self, session: Session, context: ChangeContext) -> None:
        self._holds = holds.find_all(session, self.ids, "open")
        self.subject = " ".join(hold.id for hold in self._holds)
        self.details = list(map(_described, self._holds))
        self.summary = first_few(self.details, ", ")

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        ids = {hold.id for hold in self._holds}
        refused = {each.id for each in ledger.waiting_proposals(session) if ids >= each.subject_ids}
        for id_ in sorted(ids | refused):
            ledger.decide(session, id_, "dismissed", context.signed)
        return [f"Dismissed hold {hold.id}: {hold.reason}" for hold in self._holds]


@dataclass
class Refusal(Change):
    """This ends proposals without making their changes."""

    kind = "refusal of a proposal"
    proposals: Sequence[RecordedChange]
    decision: ledger.Decision = "dismissed"

    def prepare(self, session: Session, context: ChangeContext) -> None:
        self.summary = "; ".join(f"{each.kind} {each.id}: {each.summary}" for each in self.proposals)

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        for proposal in self.proposals:
            ledger.decide(session, proposal.id, self.decision, context.signed)
        return [f"Dismissed {each.kind} {each.id}: {each.summary}. It was not in force." for each in self.proposals]


@dataclass
class Permit(Change):
    """This lets a later run do what it would refuse: remove strays, make a jump, or restore a foreign backup.

    It writes nothing of its own, since that run acts on its entry in the ledger.
    """

    kind: str
    subject: str
    """This is the write-back's name, or `backup`, and after a colon, a digest of exactly what it may do."""
    summary: str
    wakes: tuple[str, ...] = ()

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        return [f"Approved the {self.kind}: {self.summary}. The next run makes this change."]


@dataclass
class PolicyChange(Change):
    """This puts a policy in force: the one that the settings ask for, or one that has been proposed."""

    kind = "policy"
    subject: str = ""
    """This is the version that it replaces, and its own digest."""
    differences: list[Row] = field(default_factory=list)
    _policy: Policy = field(default_factory=Policy)

    def prepare(self, session: Session, context: ChangeContext) -> None:
        stored, (replaces, _, digest) = context.policy, self.subject.partition(" ")
        if replaces and int(replaces) != stored.version:
            raise PlatformError(
                Code.ALREADY_DECIDED,
                "the policy has changed since that was proposed",
                "Dismiss it, and propose it again.",
            )
        self._policy = read_proposed_policy(session, digest) if digest else context.wanted.in_place_of(stored)
        if not self._policy.differences(stored):
            raise NothingToDoError(
                f"Version {stored.version} of the policy is in force, and the settings agree with it."
            )
        self.subject = f"{stored.version} {self._policy.digest}"
        self.details = [self.subject]
        self.summary, self.differences = describe_differences(self._policy, stored), compare(self._policy, stored)

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        version = record_policy(session, self._policy, context.signed).version
        return [f"Version {version} of the policy is in force. It changes {self.summary}"]

    def keep_waiting(self, session: Session, context: ChangeContext) -> None:
        keep_entries(session, self._policy)


@dataclass
class Threshold(Change):
    """This sets the monitor's threshold or its tolerance."""

    kind = "threshold"
    subject: str
    """This is the key and its new value."""

    def prepare(self, session: Session, context: ChangeContext) -> None:
        self.summary = self.subject.replace(" ", " is ")

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        table, (key, value), signed = "governance_meta.config_versions", self.subject.split(), context.signed
        row = {"config_key": key, "config_value": Decimal(value), "reason": signed.reason, "changed_by": signed.by}
        session.append(table, [row | {"version_seq": session.next(table, "version_seq"), "effective_from": signed.at}])
        return [f"From now on, {self.summary}."]


class Adoption(Change):
    """This changes nothing itself, so that the path only adopts the settings, if one person may do that."""

    kind = "adoption"

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        return []


def _described(hold: Hold) -> str:
    return f"{counted(hold.rows_held, 'rate')} from {hold.provider_id}: {hold.reason}"
