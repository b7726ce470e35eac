"""Compares the consumers' tables with the warehouse and providers with each other, and records the breaks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from brp.core.errors import PlatformError
from brp.core.text import Row, TargetRow
from brp.delivery import journal
from brp.delivery.declared import MIRRORS
from brp.delivery.mirror import AnyMirror, Dates, Key, R
from brp.delivery.targets import EmbeddedTarget
from brp.delivery.write_back import Route, dates_to_compare, read_sides
from brp.outbox import alerts
from brp.outbox.messages import record_alert
from brp.quality import breaks, record
from brp.quality.scoring import TOLERANCE, Break, Score, Survey
from brp.warehouse.session import Session, Warehouse

_MOST_DATES = 30
"""Of a table of history that differs on more dates than this, only the newest are read."""

_WRITE_BACK_BUDGET = timedelta(minutes=10)
_RECENT = timedelta(days=6)
_LAST_HOURS = timedelta(hours=4)
"""A feed is found to be frozen from this much of its history."""


@dataclass(frozen=True)
class Expected:
    """This is the warehouse's side of a comparison: its rows or, for a whole table of history, each date's digest."""

    mirror: AnyMirror
    dates: Dates
    rows: list[Any]
    digests: dict[str, str] | None = None


@dataclass(frozen=True)
class Reconciliation:
    """A reconciliation is one comparison of a consumer's table with the warehouse, made without taking its lock."""

    mirror: AnyMirror
    target: str = ""
    is_embedded: bool = False
    is_empty: bool = False
    differences: list[Break] = field(default_factory=list)
    target_rows: dict[Key, TargetRow] = field(default_factory=dict)
    """These are the table's rows, on the dates that were compared."""
    is_partial: bool = False
    failure: PlatformError | None = None
    """This says why the table could not be compared, if it could not."""


def mirror_of(dataset: str) -> AnyMirror | None:
    """Give the built-in write-back of a dataset, if it has one."""
    return next((mirror for mirror in MIRRORS.values() if mirror.dataset == dataset), None)


def read_expected(session: Session, mirror: AnyMirror, dates: Dates = None) -> Expected:
    """Read what a consumer's table should hold: all of it, or some dates of a table of history."""
    if mirror.dated_by and dates is None:
        return Expected(mirror, None, [], journal.digests(session, mirror))
    return Expected(mirror, dates, journal.read_rows(session, mirror, dates))


def reconcile_table(route_for: Callable[[AnyMirror], Route[Any]], wanted: Expected) -> Reconciliation:
    """Compare a consumer's table with what is expected. The warehouse is closed meanwhile, so it holds up no load."""
    mirror, dates, differing = wanted.mirror, wanted.dates, list[str]()
    try:
        route = route_for(mirror)
        with route.target.looking(mirror) as table:
            in_table = table.digests() if wanted.digests is not None else {}
            if wanted.digests is not None:
                differing = _differing(wanted.digests, in_table)
                dates = frozenset(differing[-_MOST_DATES:])
            target_rows = table.read(dates)
    except PlatformError as error:
        return Reconciliation(mirror, failure=error)
    rows = wanted.rows
    if differing:
        with route.warehouse.reading() as session:
            rows = journal.read_rows(session, mirror, dates)
    return Reconciliation(
        mirror,
        route.target.name,
        is_embedded=isinstance(route.target, EmbeddedTarget),
        is_empty=not (in_table or target_rows),
        differences=list(breaks.reconcile(mirror, mirror.by_key(rows), target_rows, Decimal(0), route.clock())),
        target_rows=target_rows,
        is_partial=len(differing) > _MOST_DATES,
    )


def _differing(in_view: dict[str, str], in_table: dict[str | None, str]) -> list[str]:
    return sorted(day for day in in_table.keys() | in_view.keys() if day and in_view.get(day) != in_table.get(day))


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
        is_used = record.has_written_to(session, mirror.table, target.name)
        is_used = is_used or (not isinstance(route.target, EmbeddedTarget) and bool(journal.read_rows(session, mirror)))
    if not is_used:
        return Survey(mirror.dataset, mirror.table, [])
    dates = dates_to_compare(route)
    with target.locked(mirror) as table:
        route.warehouse.catch_up()
        with route.warehouse.reading() as session:
            session.refresh(mirror.dataset)
            rows, tolerance = journal.read_rows(session, mirror, dates), record.configured(session, TOLERANCE)
        target_rows = table.read(dates)
        with route.warehouse.reading() as session:
            sides = read_sides(session, route, rows, target_rows)
        found = list(breaks.reconcile(mirror, sides.wanted, target_rows, tolerance, sides.now, sides.ours))
        if found and _is_on_its_way(route):
            return None
    return Survey(mirror.dataset, mirror.table, found)


def _is_on_its_way(route: Route[R]) -> bool:
    """Say whether the view has changed since the last write-back, and the first such change is within its budget."""
    recently = route.clock() - _WRITE_BACK_BUDGET
    with route.warehouse.reading() as session:
        first = journal.first_unwritten_change(session, route.mirror, route.target.name, recently)
    return bool(first and first >= recently)


def compare_providers(warehouse: Warehouse, now: datetime) -> Survey:
    with warehouse.reading() as session:
        return Survey("fx_spot", "providers", provider_breaks(session, now))


def provider_breaks(session: Session, now: datetime) -> list[Break]:
    """Find FX providers that disagree, and live feeds that have stopped moving."""
    recent = record.recent_fx(session, now - _RECENT, now - _LAST_HOURS)
    return [*breaks.divergences(recent, now), *breaks.frozen(recent, now)]


def record_findings(
    warehouse: Warehouse,
    scores: list[Score],
    surveys: Sequence[Survey],
    alert_destinations: Sequence[str],
    now: datetime,
) -> Findings:
    """Record a run of the monitor with its alerts, in one transaction."""
    with warehouse.writing() as session:
        opened = record.record_breaks(session, surveys, now)
        monitor_seq = record.record_scores(session, scores, now)
        rows = record.scores(session, now)
        news: list[alerts.Alert | alerts.Condition] = [
            alerts.quality([r["dataset"] for r in rows if r["halt_required"]])
        ]
        news += [alerts.new_breaks(monitor_seq, opened)] if opened else []
        return Findings(rows, [item for item in news if record_alert(session, item, alert_destinations, now)])
