"""The monitor's record: scores, checks, breaks and the versioned configuration."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from secrets import token_hex
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from brp.core.text import Row
from brp.core.vocabulary import Pair
from brp.datasets.catalogue import DATASETS
from brp.quality import scoring
from brp.quality.scoring import MONITOR_OVERDUE, THRESHOLD, Score, Survey
from brp.warehouse.schema import query
from brp.warehouse.session import Session

if TYPE_CHECKING:
    import polars as pl

_RUNS = "governance_meta.quality_runs"


def configured(session: Session, key: str) -> Decimal:
    return Decimal(session.value(query("quality.config"), key=key))


def unserved(session: Session, dataset: str) -> list[str]:
    """List the providers that have rows of the dataset, but that the provider order leaves out."""
    return [row["provider_id"] for row in session.rows(query("quality.unserved", table=dataset))]


def has_written_to(session: Session, table: str, target: str) -> bool:
    return bool(session.value(query("quality.has_written_to"), target_table=table, target=target))


def recent_fx(session: Session, since: datetime, last_hours: datetime) -> list[Row]:
    return session.rows(query("quality.recent_fx"), since=since, last_hours=last_hours)


def fx_gaps(session: Session, since: date, required: Collection[Pair]) -> set[str]:
    """Name the providers that have missed a day since a date, on which others did not cover the required pairs."""
    providers = set()
    currencies = " ".join(currency for pair in required for currency in pair)
    rows = session.rows(query("quality.fx_gaps"), since=since, currencies=currencies)
    for (provider_id, due, resumed_on), days in groupby(rows, itemgetter("provider_id", "missing_from", "resumed_on")):
        for day in days:
            due = max(due, day["covered_until"]) if day["covered_on"] and day["covered_on"] <= due else due
        providers |= {provider_id} if due < resumed_on else set()
    return providers


def read_table(session: Session, table: str, columns: Sequence[str] = ("*",), most: int | None = None) -> pl.DataFrame:
    sql = query("quality.table", table=table, columns=", ".join(columns))
    return session.frame(f"{sql} LIMIT {most}" if most else sql)


def standing(session: Session, dataset: str, now: datetime) -> scoring.Standing:
    """Read what `brp gate` needs to know of a dataset."""
    breaks, has_rows = session.rows(query("show.breaks")), False
    if dataset in DATASETS:
        is_served = session.rows(query("quality.any_row", view=DATASETS[dataset].view))
        has_rows = bool(is_served or unserved(session, dataset))
    return scoring.Standing(
        dataset,
        scores={row["dataset"]: row for row in scores(session, now)},
        failed_checks=[row for row in breaks if (row["dataset"], row["break_type"]) == (dataset, "failed_check")],
        has_rows=has_rows,
        has_any_load=session.value(query("quality.has_loaded")),
    )


def record_breaks(session: Session, surveys: Sequence[Survey], now: datetime) -> list[Row]:
    """Open the breaks that are new, close those that a survey no longer finds, and return the new ones."""
    opened, closed, before = list[Row](), list[Row](), session.rows(query("quality.open_breaks"))
    for survey in surveys:
        new, mended = scoring.compare_breaks(survey, before)
        about = {"dataset": survey.dataset, "place": survey.place, "detected_at": now}
        opened += [{"break_id": token_hex(8), **about, **vars(each)} for each in new]
        closed += [{"break_id": id_, "closed_at": now} for id_ in mended]
    session.append("governance_meta.breaks", opened)
    session.append("governance_meta.break_closures", closed)
    return opened


def record_scores(session: Session, scores: list[Score], now: datetime) -> int:
    """Store the scores and check results of one run of the monitor, and return the run's number."""
    seq = session.next(_RUNS, "monitor_seq")
    breaks = Counter(row["dataset"] for row in session.rows(query("quality.open_breaks")))
    run = {
        "monitor_seq": seq,
        "threshold": configured(session, THRESHOLD),
        "checked_on": now.astimezone(ZoneInfo("Pacific/Auckland")).date(),
        "checked_at": now,
        "overdue_at": now + MONITOR_OVERDUE,
    }
    runs, results = [], []
    for score in scores:
        counts = scoring.tally(score, breaks[score.dataset])
        runs.append(run | counts | {"domain": score.domain, "dataset": score.dataset})
        about = {"monitor_seq": seq, "dataset": score.dataset}
        results += [about | {"check_name": r.name, "passed": r.passed, "detail": r.detail} for r in score.results]
    session.append(_RUNS, runs)
    session.append("governance_meta.check_results", results)
    return seq


def scores(session: Session, now: datetime) -> list[Row]:
    """Read each dataset's latest score, and work out whether it requires a halt at the time `now`."""
    return [row | {"halt_required": scoring.must_halt(row, now)} for row in session.rows(query("show.quality"))]
