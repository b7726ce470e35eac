"""A dry run: the whole of a load, in a transaction that is then rolled back."""

from dataclasses import dataclass

import polars as pl

from brp.adapters.masking import masking_errors
from brp.adapters.platform import Platform
from brp.adapters.warehouse.fx_snapshots import read_snapshots
from brp.adapters.warehouse.provider_order import loaded_providers, read_order
from brp.adapters.warehouse.screens import read_offers
from brp.adapters.warehouse.session import Session
from brp.domain.datasets.catalogue import FX_SPOT
from brp.domain.datasets.dataset import Dataset
from brp.domain.outcomes import Load
from brp.domain.serving.changes import Shift, dated_shifts, fx_shifts
from brp.domain.serving.dated import choose_dated
from brp.domain.serving.fx import choose_fx
from brp.domain.sources.source import Publication
from brp.services import first_order, loading, storing
from brp.services.fetching import fetch, inlets_of
from brp.services.planning import Job


@dataclass(frozen=True)
class Rehearsal:
    publication: Publication
    load: Load
    shifts: list[Shift]
    """These served series would change."""
    known_providers: set[str]
    """These providers had been loaded before."""


@masking_errors()
def rehearse(platform: Platform, job: Job, gate: loading.Gate) -> Rehearsal:
    context, terms = platform.incoming_context(), loading.terms_of(platform, job)
    publication = loading.validate(loading.normalise(fetch(job, inlets_of(platform)), context), context, gate)
    dated = [batch.dataset for batch in publication.batches if batch.dataset is not FX_SPOT]
    with platform.warehouse.rehearsing() as session:
        first_order.adopt_if_new(session, terms)
        order, known = read_order(session), loaded_providers(session)
        fx_before, before = choose_fx(read_snapshots(session), order), [_served(session, each) for each in dated]
        load = storing.store(session, publication, terms)
        shifts = list(fx_shifts(fx_before, choose_fx(read_snapshots(session), order), lambda pair: None))
        for dataset, rows in zip(dated, before, strict=True):
            shifts += dated_shifts(dataset, rows, _served(session, dataset), lambda series: None)
    main_pairs = ["/".join(pair) for pair in platform.settings.required_pairs]
    return Rehearsal(publication, load, sorted(shifts, key=lambda shift: shift.series not in main_pairs), known)


def _served(session: Session, dataset: Dataset) -> pl.DataFrame:
    return choose_dated(dataset, read_offers(session, dataset), read_order(session))
