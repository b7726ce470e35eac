"""The monitor's record: scores, checks, breaks and the versioned configuration."""

from collections import Counter
from datetime import datetime
from decimal import Decimal
from secrets import token_hex
from zoneinfo import ZoneInfo

from blocks.warehouse.decisions import Signature
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.quality.results import MONITOR_OVERDUE, THRESHOLD, Break, Score, Survey
from domain.rows import Row

_RUNS = "governance_meta.quality_runs"


def configured(session: Session, key: str) -> Decimal:
    return Decimal(session.value(query("quality.config"), key=key))


def configure(session: Session, key: str, value: Decimal, signed: Signature) -> None:
    table = "governance_meta.config_versions"
    row = {"config_key": key, "config_value": value, "reason": signed.reason, "changed_by": signed.by}
    session.append(table, [row | {"version_seq": session.next(table, "version_seq"), "effective_from": signed.at}])


def unserved(session: Session, dataset: str) -> list[str]:
    """The providers that have some of the dataset, and that the order leaves out."""
    return [row["provider_id"] for row in session.rows(query("quality.unserved", table=dataset))]


def record_breaks(session: Session, surveys: list[Survey], now: datetime) -> list[Row]:
    """Open those that are new, and return them. Close those that a survey no longer finds."""
    opened, closed, before = [], [], session.rows(query("quality.open_breaks"))
    for survey in surveys:
        known = {Break(r["break_type"], r["subject"], ""): r["break_id"] for r in before if r["place"] == survey.place}
        about, found = {"dataset": survey.dataset, "place": survey.place, "detected_at": now}, set(survey.breaks)
        opened += [{"break_id": token_hex(8), **about, **vars(each)} for each in survey.breaks if each not in known]
        closed += [{"break_id": id_, "closed_at": now} for each, id_ in known.items() if each not in found]
    session.append("governance_meta.breaks", opened)
    session.append("governance_meta.break_closures", closed)
    return opened


def record_scores(session: Session, scores: list[Score], now: datetime) -> int:
    """Returns the number of this run of the monitor."""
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
        total, passing = len(score.results), sum(result.passed for result in score.results)
        counts = {
            "total_checks": total,
            "passing_checks": passing,
            "open_breaks": breaks[score.dataset] + total - passing,
        }
        runs.append(run | counts | {"domain": score.domain, "dataset": score.dataset})
        about = {"monitor_seq": seq, "dataset": score.dataset}
        results += [about | {"check_name": r.name, "passed": r.passed, "detail": r.detail} for r in score.results]
    session.append(_RUNS, runs)
    session.append("governance_meta.check_results", results)
    return seq


def scores(session: Session, now: datetime) -> list[Row]:
    """The view, by this process's clock."""
    return [
        row | {"halt_required": row["total_checks"] > 0 and (is_below(row) or row["overdue_at"] < now)}
        for row in session.rows(query("show.quality"))
    ]


def is_below(score: Row) -> bool:
    return bool(score["passing_checks"] < score["threshold"] * score["total_checks"])
