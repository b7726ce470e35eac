"""Enriching postings, announcing them, and retraining. Import this only once its extra is known to be there.

Nothing here returns, logs or raises a customer's data.
"""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import polars as pl

from blocks import files
from blocks.categorisation import models, postings
from blocks.platform import Platform
from blocks.saved import aws_credentials
from blocks.settings import Settings
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.alerts import Alert, categorisation_drift
from domain.categorisation import events
from domain.categorisation.categories import AUTOMATIC, category_of
from domain.categorisation.contest import Contest, hold_contest
from domain.categorisation.directory import chains, read_directory
from domain.categorisation.enrichment import Enricher
from domain.categorisation.matching import Matcher
from domain.categorisation.postings import ZONE, typed
from domain.datasets.dataset import Context
from domain.reading.spelling import Spelling

_EVENTS_PER_MARK = 500
_WAREHOUSE_SPELLING = Spelling(day_first=True, decimal_mark="point")


def new_enricher(settings: Settings) -> Enricher:
    own = read_directory(files.read_file(settings.merchant_directory)) if settings.merchant_directory else []
    return Enricher(Matcher(chains(own)), str(settings.merchant_cdn_url or ""))


def with_champion(session: Session, enricher: Enricher) -> Enricher:
    version = models.champion(session)["model_version"]
    return (
        enricher
        if version == enricher.model_version
        else replace(enricher, model=models.load(session, version), model_version=version)
    )


def categorise_batch(platform: Platform, enricher: Enricher, is_sweep: bool) -> tuple[Enricher, Counter[str]]:
    """One transaction, so that each posting gets one result, with its event, whoever else is running."""
    table, counts = platform.settings.postings_table, Counter[str]()
    with platform.warehouse.reading() as session:
        if postings.new_postings(session, table, is_sweep).is_empty() and postings.new_corrections(session).is_empty():
            return enricher, counts
        enricher = with_champion(session, enricher)
    with platform.warehouse.writing() as session:
        counts += _correct(platform, session)
        rows = typed(
            postings.new_postings(session, table, is_sweep), _WAREHOUSE_SPELLING, required=["posting_id", "customer_id"]
        )
        good, bad = rows.filter(pl.col("error").is_null()).unique("posting_id"), rows.drop_nulls("error")
        postings.append_rejects(session, bad, platform.now())
        if good.height:
            _store(platform, session, enricher.enrich(good, postings.preferences(session)))
    return enricher, counts + Counter(categorised=good.height, rejected=bad.height)


def announce(platform: Platform) -> int:
    """Send some of the events that are waiting, oldest first, and say how many."""
    if not (bus := platform.outlet("event_bus")):
        return 0
    from blocks import aws, eventbridge

    settings, destination = platform.settings, platform.destination(bus)
    with platform.warehouse.reading() as session:
        rows = session.rows(query("customers.undelivered", most=str(_EVENTS_PER_MARK)), destination=destination)
    if rows:
        client = aws.client(aws_credentials(settings), "events", settings.is_local, aws.region_of(bus))
        eventbridge.require_bus(client, bus)
        for start in range(0, len(rows), 10):
            eventbridge.put_events(
                client, bus, events.SOURCE, events.DETAIL_TYPE, list(map(events.event, rows[start : start + 10]))
            )
        with platform.warehouse.writing() as session:
            mark = {"destination": destination, "result_seq": rows[-1]["result_seq"], "written_at": platform.now()}
            session.append("risk_customer.deliveries", [mark])
    return len(rows)


def drift(platform: Platform) -> list[Alert]:
    yesterday = platform.now().astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1)
    with platform.warehouse.reading() as session:
        days = session.rows(query("customers.metrics"), day=yesterday)
    return [categorisation_drift(day) for day in days if day["auto_count"] < AUTOMATIC * day["total_transactions"]]


def challenge(platform: Platform) -> tuple[str, Contest] | None:
    """Train on the labels, judge, and record the outcome. None if there are too few that are new."""
    with platform.warehouse.reading() as session:
        champion, past = with_champion(session, new_enricher(platform.settings)), models.versions(session)
        labels, seen_up_to = (
            session.frame(query("customers.labels")),
            models.champion(session)["card"].get("trained_up_to", 0),
        )
    newest = labels["label_seq"].max()
    if any(each["card"].get("judged_up_to") == newest for each in past):  # Or it would undo a roll-back.
        return None
    if not (contest := hold_contest(champion, labels.filter(pl.col("label_seq") <= seen_up_to).height, labels)):
        return None
    contest.card.update(trained_up_to=labels["label_seq"][contest.card["trained_on"] - 1], judged_up_to=newest)
    with platform.warehouse.writing() as session:
        return models.record(session, contest, platform.now()), contest


def _correct(platform: Platform, session: Session) -> Counter[str]:
    """A correction is a new result, under a version of its own so that its event has its own key; and it is a label."""
    rows = postings.new_corrections(session)
    rows = rows.with_columns(
        label=pl.Series([category_of(*each) for each in rows.select("wanted_l1", "wanted_l2").rows()], dtype=pl.String)
    )
    good, bad = rows.drop_nulls("label"), rows.filter(pl.col("label").is_null())
    postings.append_rejects(
        session, bad.with_columns(error=pl.lit("the correction names no known category")), platform.now()
    )
    if good.height:
        levels = pl.col("label").str.split("/")
        corrected = good.with_columns(
            category_l1=levels.list.first(),
            category_l2=levels.list.get(1, null_on_oob=True),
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

    now, destination = platform.now(), platform.destination(platform.outlet("event_bus"))
    check("categorised_transactions", CATEGORISED, rows, Context(now, frozenset()))
    today, posted_on = now.astimezone(ZoneInfo(ZONE)).date(), pl.col("posted_at").dt.convert_time_zone(ZONE).dt.date()
    day = {} if "transaction_date" in rows.columns else {"transaction_date": posted_on.fill_null(today)}
    stamps = {"trace_id": pl.lit(platform.trace_id), "destination": pl.lit(destination, pl.String)}
    postings.append_results(session, rows.with_columns(**day, **stamps, categorised_on=today, categorised_at=now))
