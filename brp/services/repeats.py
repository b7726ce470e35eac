"""Recognises a download that only repeats one which was logged today, so that polling a quiet source writes nothing."""

from brp.adapters.warehouse import downloads
from brp.adapters.warehouse.database import Warehouse
from brp.domain.datasets.versions import arrival_of
from brp.domain.outcomes import Load
from brp.domain.sources.source import Publication
from brp.domain.terms import Terms
from brp.services.comparing import compare
from brp.services.storing import new_load, note_dates


def as_repeat(warehouse: Warehouse, publication: Publication, terms: Terms) -> Load | None:
    """Describe a download as a repeat of an earlier load, or give None if it must be stored.

    It is a repeat if the same request brought the same bytes today, and they still hold nothing new or newly rejected.
    """
    document, now = publication.document, terms.signed.at
    if not document.may_repeat or terms.signed.reason:
        return None
    today = document.source.cadence.today
    with warehouse.reading() as session:
        earlier = downloads.same_download(session, document)
        if not earlier or today(earlier[0]["written_at"]) != today(now):
            return None
        first_load = {"load_seq": earlier[0]["first_load_seq"], "is_retracted": False}
        arrival = arrival_of(earlier[0], publication, [first_load])
        batches = [compare(session, arrival, batch) for batch in publication.batches]
    rejected = sorted((each.batch.dataset.name, each.batch.rejects.height) for each in batches)
    if any(each.different.height for each in batches) or rejected != sorted(
        (r["dataset"], r["rejected"]) for r in earlier
    ):
        return None
    load = new_load(arrival, publication)
    load.is_repeat, load.counts = True, [each.counts() for each in batches]
    load.outdated = sum(each.outdated for each in batches)
    note_dates(publication, load, now)
    return load
