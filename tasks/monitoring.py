"""Looks for breaks, and records them with the scores."""

from datetime import timedelta

from blocks import signals
from blocks.platform import Platform
from blocks.targets.embedded import EmbeddedTarget
from blocks.warehouse import alerts as outbox_alerts
from blocks.warehouse import mirrored, quality
from blocks.warehouse.statements import query
from domain import alerts
from domain.delivery.mirror import Mirror
from domain.quality import breaks
from domain.quality.results import TOLERANCE, Score, Survey
from domain.rows import Row
from tasks.step import step

_RECENT = timedelta(days=5)


@step
def reconcile(platform: Platform, mirror: Mirror) -> Survey:
    """Compare a consumer's table with the warehouse, under the write-back's own lock."""
    target = platform.target(mirror.database)
    with platform.warehouse.reading() as session:
        has_written = session.value(query("quality.has_written_to"), target_table=mirror.table, target=target.name)
        is_used = has_written or (not isinstance(target, EmbeddedTarget) and mirrored.read_view(session, mirror))
    if not is_used:
        return Survey(mirror.dataset, mirror.table, [])
    with target.locked(mirror) as table, platform.warehouse.reading() as session:
        session.refresh(mirror.dataset)
        wanted, tolerance = mirror.by_key(mirrored.read_view(session, mirror)), quality.configured(session, TOLERANCE)
        found = list(breaks.reconcile(mirror, wanted, table.read(), tolerance, platform.now()))
    return Survey(mirror.dataset, mirror.table, found)


@step
def compare_providers(platform: Platform) -> Survey:
    """Find FX providers that disagree, and live feeds that have stopped moving."""
    now = platform.now()
    with platform.warehouse.reading() as session:
        recent = session.rows(query("quality.recent_fx"), since=(now - _RECENT).date())
    return Survey("fx_spot", "providers", [*breaks.divergences(recent, now), *breaks.frozen(recent, now)])


@step
def record_findings(platform: Platform, scores: list[Score], surveys: list[Survey]) -> tuple[list[Row], list[str]]:
    """Record the run with its alerts, in one transaction. Returns the scores, and the alerts' messages."""
    now, topic = platform.now(), platform.destination("alert_topic_arn")
    with platform.warehouse.writing() as session:
        opened = quality.record_breaks(session, surveys, now)
        seq = quality.record_scores(session, scores, now)
        rows = quality.scores(session, now)
        halted = [row["dataset"] for row in rows if row["halt_required"]]
        news: list[alerts.Alert | alerts.Condition] = [alerts.quality(halted)]
        news += [alerts.new_breaks(seq, opened)] if opened else []
        raised = [item for item in news if outbox_alerts.record(session, item, topic, now)]
    if raised:
        signals.signal(signals.ALERT_RAISED, platform.settings.env, "alerts")
    return rows, [f"Alert {item.kind}: {item.message}" for item in raised]
