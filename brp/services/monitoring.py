"""Looks for breaks, and records them with the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from brp.adapters.targets.embedded import EmbeddedTarget
from brp.adapters.warehouse import alerts as outbox_alerts
from brp.adapters.warehouse import mirrored, outbox, quality
from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.session import Session
from brp.domain import alerts
from brp.domain.delivery.mirror import R
from brp.domain.quality import breaks
from brp.domain.quality.results import TOLERANCE, Break, Score, Survey
from brp.domain.rows import Row
from brp.services.write_back import Route, dates_to_compare

_WRITE_BACK_BUDGET = timedelta(minutes=10)
_RECENT = timedelta(days=6)
_LAST_HOURS = timedelta(hours=4)
"""A feed is found to be frozen from this much of its history."""


@dataclass(frozen=True)
class Findings:
    scores: list[Row]
    alerts: list[alerts.Alert | alerts.Condition]
    """Those that are new."""


def reconcile(route: Route[R]) -> Survey | None:
    """Compare a consumer's table with the warehouse, under the write-back's own lock.

    Give None if they differ while a write-back is on its way. Nothing can then be said, and open breaks stay open.
    """
    mirror, target = route.mirror, route.target
    with route.warehouse.reading() as session:
        is_used = quality.has_written_to(session, mirror.table, target.name)
        is_used = is_used or (not isinstance(target, EmbeddedTarget) and bool(mirrored.read_rows(session, mirror)))
    if not is_used:
        return Survey(mirror.dataset, mirror.table, [])
    dates = dates_to_compare(route)
    with target.locked(mirror) as table:
        route.warehouse.catch_up()
        with route.warehouse.reading() as session:
            session.refresh(mirror.dataset)
            rows, tolerance = mirrored.read_rows(session, mirror, dates), quality.configured(session, TOLERANCE)
        found = list(breaks.reconcile(mirror, mirror.by_key(rows), table.read(dates), tolerance, route.clock()))
        if found and _is_on_its_way(route):
            return None
    return Survey(mirror.dataset, mirror.table, found)


def _is_on_its_way(route: Route[R]) -> bool:
    """Say whether the view has changed since the last write-back, and the first such change is within its budget."""
    recently = route.clock() - _WRITE_BACK_BUDGET
    with route.warehouse.reading() as session:
        first = outbox.first_unwritten_change(session, route.mirror, route.target.name, recently)
    return bool(first and first >= recently)


def compare_providers(warehouse: Warehouse, now: datetime) -> Survey:
    with warehouse.reading() as session:
        return Survey("fx_spot", "providers", provider_breaks(session, now))


def provider_breaks(session: Session, now: datetime) -> list[Break]:
    """Find FX providers that disagree, and live feeds that have stopped moving."""
    recent = quality.recent_fx(session, now - _RECENT, now - _LAST_HOURS)
    return [*breaks.divergences(recent, now), *breaks.frozen(recent, now)]


def record_findings(
    warehouse: Warehouse, scores: list[Score], surveys: Sequence[Survey], alert_destination: str | None, now: datetime
) -> Findings:
    """Record a run of the monitor with its alerts, in one transaction."""
    with warehouse.writing() as session:
        opened = quality.record_breaks(session, surveys, now)
        monitor_seq = quality.record_scores(session, scores, now)
        rows = quality.scores(session, now)
        news: list[alerts.Alert | alerts.Condition] = [
            alerts.quality([r["dataset"] for r in rows if r["halt_required"]])
        ]
        news += [alerts.new_breaks(monitor_seq, opened)] if opened else []
        return Findings(rows, [item for item in news if outbox_alerts.record(session, item, alert_destination, now)])
