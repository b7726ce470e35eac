"""Categorises one batch of rows: the waiting postings and corrections, which are stored, or a user's, which are not."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from brp.categorisation import postings
from brp.categorisation.announcing import PAYLOAD, WHICH_AND_WHERE, queue_events
from brp.categorisation.categories import AUTOMATIC, as_levels, first_level_of, labels_of
from brp.categorisation.champion import new_enricher, up_to_date
from brp.categorisation.enrichment import Enricher
from brp.categorisation.merchants import as_unknown_shops
from brp.categorisation.postings import ZONE, typed
from brp.core.settings import Settings
from brp.datasets.dataset import Context
from brp.files.cells import Spelling
from brp.warehouse.session import Session, Warehouse

_WAREHOUSE_SPELLING = Spelling(day_first=True, decimal_mark="point")
_SHOWN = (
    *(*PAYLOAD, "routing", "category_source", "description", "kind", "amount", "posted_at", "error"),
    *(*WHICH_AND_WHERE, "normalisation_confidence"),
)


def categorise_rows(rows: pl.DataFrame, warehouse: Warehouse, settings: Settings) -> pl.DataFrame:
    """Give a result for each typed row, in order. A row that has an `error` keeps only what identifies it."""
    with warehouse.reading() as session:
        enricher, corrections = up_to_date(session, new_enricher(settings)), postings.preferences(session)
    results = enricher.enrich(rows, corrections).select(_SHOWN)
    worked_out = pl.exclude("posting_id", "customer_id", "description", "error")
    return results.with_columns(pl.when(pl.col("error").is_null()).then(worked_out))


@dataclass(frozen=True)
class Categoriser:
    warehouse: Warehouse
    postings_table: str
    gate: Callable[[pl.DataFrame, Context], None]
    event_destination: str | None
    trace_id: str
    clock: Callable[[], datetime]

    def categorise_batch(self, enricher: Enricher, is_sweep: bool) -> tuple[Enricher, Counter[str]]:
        """Process one batch of waiting corrections and postings, and return the enricher used and the counts.

        The batch is one transaction, so each posting gets one result even when several runs overlap.
        """
        with self.warehouse.reading() as session:
            has_postings = postings.new_postings(session, self.postings_table, is_sweep).height
            if not (has_postings or postings.new_corrections(session).height):
                return enricher, Counter()
            enricher = up_to_date(session, enricher)
        with self.warehouse.writing() as session:
            counts = self._correct(session)
            text = postings.new_postings(session, self.postings_table, is_sweep)
            rows = typed(text, _WAREHOUSE_SPELLING, required=["posting_id", "customer_id"])
            good, bad = rows.filter(pl.col("error").is_null()).unique("posting_id"), rows.drop_nulls("error")
            postings.append_rejects(session, bad, self.clock())
            if good.height:
                self._store(session, enricher.enrich(good, postings.preferences(session)))
        return enricher, counts + Counter(categorised=good.height, rejected=bad.height)

    def _correct(self, session: Session) -> Counter[str]:
        """Store each correction as a new result and as a training label.

        Each gets a `model_version` of its own, so that its event has a different idempotency key from the original's.
        """
        rows = postings.new_corrections(session)
        rows = rows.with_columns(label=labels_of(rows["wanted_l1"], rows["wanted_l2"]))
        good = rows.drop_nulls("label")
        bad = rows.filter(pl.col("label").is_null()).with_columns(
            error=pl.lit("the correction names no known category")
        )
        postings.append_rejects(session, bad, self.clock())
        if good.height:
            corrected = _without_wrong_guesses(good).with_columns(
                *as_levels(pl.col("label")),
                categorisation_confidence=pl.lit(1, pl.Decimal(5, 4)),
                routing=pl.lit("AUTO"),
                category_source=pl.lit("correction"),
                model_version="correction-" + pl.col("fingerprint").str.head(8),
                correction_id="fingerprint",
            )
            self._store(session, corrected)
            postings.append_labels(session, good, "correction", self.clock())
        return Counter(corrected=good.height, rejected=bad.height)

    def _store(self, session: Session, rows: pl.DataFrame) -> None:
        """Validate results, append them, and queue their events."""
        now = self.clock()
        self.gate(rows, Context(now, frozenset()))
        today = now.astimezone(ZoneInfo(ZONE)).date()
        if "transaction_date" not in rows.columns:
            posted_on = pl.col("posted_at").dt.convert_time_zone(ZONE).dt.date()
            rows = rows.with_columns(transaction_date=posted_on.fill_null(today))
        rows = rows.with_columns(
            trace_id=pl.lit(self.trace_id),
            destination=pl.lit(self.event_destination, pl.String),
            categorised_on=today,
            categorised_at=now,
        )
        queue_events(session, postings.append_results(session, rows), self.event_destination, now)


def _without_wrong_guesses(corrected: pl.DataFrame) -> pl.DataFrame:
    """Forget each chain that was only a guess, if the customer has chosen a category of another first level."""
    is_guess = pl.col("normalisation_confidence").cast(pl.Decimal(5, 4)) < AUTOMATIC
    return as_unknown_shops(corrected, is_guess & (first_level_of("label") != pl.col("category_l1")))
