"""A load as a change: whether its bytes were fetched, whether it must wait, and what it means for the served rates."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

import polars as pl

from brp.changes import storing
from brp.changes.effect import Effect
from brp.changes.ordering import may_come_to_be_served
from brp.changes.outcomes import Load
from brp.changes.path import Change, ChangeContext, Outcome
from brp.core.text import Row, counted, listed
from brp.datasets.catalogue import series_name
from brp.datasets.dataset import Dataset
from brp.rates.order import Order
from brp.rates.snapshots import loaded_providers, read_order
from brp.sources.planning import Job
from brp.sources.source import Publication
from brp.warehouse.session import Session


@dataclass
class LoadChange(Change):
    """This stores a publication. If it must wait for a second person, its rates are held until then."""

    kind = "load"
    job: Job
    publication: Publication
    shows_effect: bool
    _load: Load = field(init=False)
    _is_fetched: bool = False
    _may_be_served: bool = True
    _order: Order = field(default_factory=Order)
    _known_providers: set[str] = field(default_factory=set)

    @property
    def case(self) -> str:
        if self._is_fetched:
            return "fetch"
        if not self._load.changed:
            return "load that changes nothing"
        return "load" if self._may_be_served else "load that cannot be served"

    def prepare(self, session: Session, context: ChangeContext) -> None:
        """Decide whether the bytes were fetched as the policy in force states, since trust follows that alone."""
        document, policy, batches = self.publication.document, context.policy, self.publication.batches
        source = document.source
        is_as_stated = policy.states(context.followed, source.name)
        self._is_fetched = self.job.is_fetched and is_as_stated and not document.has_come_by_hand
        if self.shows_effect or not self._is_fetched:
            self.reach = {
                each.dataset.name: each.rows.select(pl.min("rate_date")).item() for each in batches if each.rows.height
            }
            self._order, self._known_providers = read_order(session), loaded_providers(session)
        if policy.guards(self._is_fetched):
            self._may_be_served = any(may_come_to_be_served(session, name, source.provider_id) for name in self.reach)

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        self._load = load = storing.store(session, self.publication, context, self._is_fetched, must_wait=False)
        rates = counted(sum(each.stored for each in load.counts), "rate")
        self.id_, self.summary = load.run_id, f"{rates} of {load.provider_id} from {load.origin}"
        self.details = [*map(str, load.counts), *sorted(load.closed), *sorted(hold.id for hold in load.released)]
        return []

    def keep_waiting(self, session: Session, context: ChangeContext) -> None:
        self._load = storing.store(session, self.publication, context, self._is_fetched, must_wait=True)
        self.id_, self.subject = self._load.run_id, " ".join(sorted(self._load.awaiting))

    def described(self, outcome: Outcome) -> Load:
        """Give what the load did, with its effect."""
        load = self._load
        load.proposal_id, load.digest = outcome.proposal_id, outcome.digest
        if outcome.effect:
            load.effect, load.shifts = outcome.effect.lines(), outcome.effect.shifts
            load.notes = [*self._if_new_provider(), *self._why_not_served(outcome.effect)]
        return load

    def _if_new_provider(self) -> list[str]:
        name, known = self._load.provider_id, self._known_providers
        if name in known or not known or any(name in names for names in self._order.lists.values()):
            return []
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, 1))
        return [f"{name} is a new provider.{near}"]

    def _why_not_served(self, effect: Effect) -> Iterator[str]:
        """Name the providers whose rates are served in place of this load's, and say why each wins."""
        mine = self._load.provider_id
        for batch in (each for each in self.publication.batches if each.dataset.name in effect.served):
            dataset, winners = batch.dataset, defaultdict(list)
            if not any(each.dataset == dataset.name and each.stored + each.unchanged for each in self._load.counts):
                continue
            newest = batch.rows.group_by(dataset.series).agg(own_at=pl.max("valid_at"))
            served = (
                effect.served[dataset.name]
                .current.filter(pl.col("provider_id") != mine)
                .join(newest, on=dataset.series)
            )
            for row in served.sort(dataset.series).iter_rows(named=True):
                series = [row[name] for name in dataset.series]
                winners[row["provider_id"], self._why_it_wins(dataset, series, row)].append(
                    series_name(dataset, series)
                )
            for (provider_id, why), names in winners.items():
                yield f"Not served: {listed(names)} {'come' if names[1:] else 'comes'} from {provider_id}, {why}."

    def _why_it_wins(self, dataset: Dataset, series: list[str], served: Row) -> str:
        mine = self._load.provider_id
        ours, theirs = (self._order.rank(dataset.name, series, name) for name in (mine, served["provider_id"]))
        if served["provider_id"] == "override":
            return "which is ahead of every provider until it ends"
        if not ours or (theirs and theirs < ours):
            return f"which is ahead of {mine} in the order"
        if theirs != ours or served["valid_at"] < served["own_at"]:
            return f"which stands in while {mine} is late, frozen or held"
        if served["valid_at"] > served["own_at"]:
            return "which has a newer rate"
        return "whose rate is as new and wins the tie, unless this one is held"
