"""Changes the provider order. Its author must accept any effect on the rates that are served."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches

from brp.changes.effect import Effect
from brp.changes.ledger import waiting_proposals
from brp.changes.path import Change, ChangeContext
from brp.changes.policy import record_order
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import counted
from brp.core.validation import provider_name
from brp.core.vocabulary import EARLIEST
from brp.datasets.catalogue import DATASETS
from brp.rates.order import EVERY, Scope
from brp.rates.snapshots import read_order
from brp.warehouse.session import Session


@dataclass
class OrderChange(Change):
    """This sets the list of providers for a scope. An empty list clears the scope."""

    kind = "order"
    scope: Scope
    providers: tuple[str, ...]
    allows_jumps: bool = False
    is_confirmed: bool = False
    """Whoever asked for it has accepted that served rates will move or be withdrawn."""

    @classmethod
    def from_subject(cls, subject: str) -> "OrderChange":
        fields = json.loads(subject)
        scope = Scope(fields["dataset"], fields["series"])
        return cls(scope, tuple(fields["providers"]), fields["allows_jumps"], fields["is_confirmed"])

    def prepare(self, session: Session, context: ChangeContext) -> None:
        if not self.providers and (self.scope == Scope() or self.scope not in read_order(session).lists):
            raise UsageError("give the --dataset or the --series of an order that `brp order` lists")
        accepted = {"allows_jumps": self.allows_jumps, "is_confirmed": self.is_confirmed}
        self.subject = json.dumps(vars(self.scope) | {"providers": self.providers} | accepted)
        self.reach = {name: EARLIEST for name in DATASETS if self.scope.dataset in (EVERY, name)}
        names = "all providers, equally" if self.providers == (EVERY,) else ", ".join(self.providers)
        self.summary = f"{self.scope} is served from {names}" if names else f"{self.scope} follows the wider order"

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        record_order(session, self.scope, self.providers, context.signed)
        return [f"From now on, {self.summary}."]

    def check(self, effect: Effect) -> None:
        jumps = [shift for shift in effect.shifts if shift.kind == "jumps"]
        if jumps and not self.allows_jumps:
            example = f"{jumps[0].series} {jumps[0].detail}"
            cause = f"it would move {counted(len(jumps), 'rate')} past the limit, such as {example}"
            raise PlatformError(Code.ORDER_JUMPS, f"the order is unchanged, since {cause}")
        if not self.is_confirmed and any(shift.kind != "added" for shift in effect.shifts):
            raise PlatformError(Code.ORDER_UNCONFIRMED, "the order is unchanged, since served rates would change")


def may_come_to_be_served(session: Session, dataset: str, provider_id: str) -> bool:
    """Say whether the order lets a provider be served for a dataset, or would if a waiting proposal were approved."""
    order, waiting = read_order(session), waiting_proposals(session)
    proposed = (OrderChange.from_subject(each.subject) for each in waiting if each.kind == OrderChange.kind)
    orders = [order, *(order.with_list(each.scope, each.providers) for each in proposed)]
    return any(each.allows_any_of(dataset, provider_id) for each in orders)


def read_providers(text: str, known: Collection[str]) -> tuple[str, ...]:
    """Read a list of providers as a person types it. A name that is not known is more likely a slip than a plan."""
    names = [name.strip() for name in text.replace(";", ",").split(",") if name.strip()]
    if names == [EVERY]:
        return (EVERY,)
    try:
        providers = tuple(dict.fromkeys(map(provider_name, names)))
    except ValueError as error:
        raise UsageError(str(error)) from error
    if not providers:
        raise UsageError("the list names no provider", "Give the providers, best first, or '*' to make all equal.")
    for name in providers:
        if name not in known:
            near = "".join(f" (did you mean {each}?)" for each in get_close_matches(name, known, 1))
            remedy = f"Choose from {', '.join(sorted(known))}, or load the new provider's rates first."
            raise UsageError(f"there is no provider called {name}{near}", remedy)
    return providers
