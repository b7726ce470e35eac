"""One batch of postings and corrections: read, enrich, validate, store."""

from collections import Counter
from zoneinfo import ZoneInfo

import polars as pl

from blocks.categorisation import postings
from blocks.platform import Platform
from blocks.warehouse.session import Session
from domain.categorisation.enrichment import Enricher
from domain.categorisation.levels import as_levels, labels_of
from domain.categorisation.postings import ZONE, typed
from domain.datasets.dataset import Context
from domain.reading.spelling import Spelling
from tasks.categorisation.champion import with_champion

_WAREHOUSE_SPELLING = Spelling(day_first=True, decimal_mark="point")


def categorise_batch(platform: Platform, enricher: Enricher, is_sweep: bool) -> tuple[Enricher, Counter[str]]:
    """One transaction, so that each posting gets one result, with its event, whoever else is running."""
    table, counts = platform.settings.postings_table, Counter[str]()
    with platform.warehouse.reading() as session:
        if postings.new_postings(session, table, is_sweep).is_empty() and postings.new_corrections(session).is_empty():
            return enricher, counts
        enricher = with_champion(session, enricher)
    with platform.warehouse.writing() as session:
        counts += _correct(platform, session)
        text = postings.new_postings(session, table, is_sweep)
        rows = typed(text, _WAREHOUSE_SPELLING, required=["posting_id", "customer_id"])
        good, bad = rows.filter(pl.col("error").is_null()).unique("posting_id"), rows.drop_nulls("error")
        postings.append_rejects(session, bad, platform.now())
        if good.height:
            _store(platform, session, enricher.enrich(good, postings.preferences(session)))
    return enricher, counts + Counter(categorised=good.height, rejected=bad.height)


def _correct(platform: Platform, session: Session) -> Counter[str]:
    """A correction is a new result, under a version of its own so that its event has its own key; and it is a label."""
    rows = postings.new_corrections(session)
    rows = rows.with_columns(label=labels_of(rows["wanted_l1"], rows["wanted_l2"]))
    good = rows.drop_nulls("label")
    bad = rows.filter(pl.col("label").is_null()).with_columns(error=pl.lit("the correction names no known category"))
    postings.append_rejects(session, bad, platform.now())
    if good.height:
        corrected = good.with_columns(
            *as_levels(pl.col("label")),
            categorisation_confidence=pl.lit(1, pl.Decimal(5, 4)),
            routing=pl.lit("AUTO"),
            category_source=pl.lit("correction"),
            model_version="correction-" + pl.col("fingerprint").str.head(8),
            correction_id="fingerprint",
        )
        _store(platform, session, corrected)
        postings.append_labels(session, good, "correction", platform.now())
    return Counter(corrected=good.height, rejected=bad.height)


def _store(platform: Platform, session: Session, rows: pl.DataFrame) -> None:
    from expectations.categorisation import CATEGORISED  # Slow to import.
    from expectations.gate import check

    now, destination = platform.now(), platform.destination("event_bus")
    check("categorised_transactions", CATEGORISED, rows, Context(now, frozenset()))
    today, posted_on = now.astimezone(ZoneInfo(ZONE)).date(), pl.col("posted_at").dt.convert_time_zone(ZONE).dt.date()
    day = {} if "transaction_date" in rows.columns else {"transaction_date": posted_on.fill_null(today)}
    stamps = {"trace_id": pl.lit(platform.trace_id), "destination": pl.lit(destination, pl.String)}
    postings.append_results(session, rows.with_columns(**day, **stamps, categorised_on=today, categorised_at=now))
