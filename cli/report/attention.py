"""What needs attention, the most urgent first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from brp.adapters.warehouse import mirrored, quality
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain import alerts
from brp.domain.delivery.fx_rates import FX_RATES
from brp.domain.fx.crosses import Pair
from brp.domain.quality.scoring import is_below
from brp.domain.rows import counted, quoted

_MOST_HOLDS = 8


class Item(NamedTuple):
    level: Literal["act", "watch"]
    title: str
    detail: str
    command: str


def needing_attention(session: Session, required: Sequence[Pair], now: datetime) -> list[Item]:
    items = [*_halts(session, now), *_rates(session, required, now), *_operations(session)]
    return sorted(items, key=lambda item: item.level)


def _halts(session: Session, now: datetime) -> Iterator[Item]:
    scores, breaks = quality.scores(session, now), session.rows(query("show.breaks"))
    if not scores or scores[0]["overdue_at"] < now:
        last = f"It last ran at {scores[0]['checked_at']:%Y-%m-%d %H:%M} UTC." if scores else "It has never run."
        yield Item(
            "act", "The quality monitor is not running", f"{last} Consumers halt.", "python -m flows.quality_monitor"
        )
    for score in filter(is_below, scores):
        failed = [r for r in breaks if (r["dataset"], r["break_type"]) == (score["dataset"], "failed_check")]
        detail = "; ".join(f"{row['subject']} ({row['detail']})" for row in failed)
        yield Item("act", f"Consumers of {score['dataset']} should halt", f"Failed check: {detail}.", "brp show breaks")
    for place, count in Counter(row["place"] for row in breaks if row["break_type"] != "failed_check").items():
        yield Item(
            "watch" if place == "providers" else "act",
            f"{counted(count, 'open break')} in {place}",
            "",
            "brp show breaks",
        )


def _rates(session: Session, required: Sequence[Pair], now: datetime) -> Iterator[Item]:
    holds = session.rows(query("show.holds"), everything=False)
    for hold in holds[:_MOST_HOLDS]:
        title = f"{hold['series']} from {hold['provider_id']} is held"
        yield Item("act", title, f"{hold['reason']}.", "brp show holds")
    if holds[_MOST_HOLDS:]:
        yield Item("act", f"{counted(len(holds) - _MOST_HOLDS, 'more hold')}", "", "brp show holds")
    served = {rate.pair: rate for rate in mirrored.read_rows(session, FX_RATES)}
    for pair in required if served else ():
        if pair not in served or not served[pair].is_fresh(now):
            state = f"stale since {served[pair].stale_after:%Y-%m-%d %H:%M} UTC" if pair in served else "missing"
            yield Item("act", f"{'/'.join(pair)} is {state}", "Payments cannot be priced from it.", "brp show runs")
    if (alarm := session.rows(query("bkbm.alarm"))[0])["consecutive_carry_forward_days"]:
        detail = (
            alerts.bkbm(alarm).message if alarm["alarm"] else f"It was not published for {alarm['last_missed_on']}."
        )
        yield Item("act" if alarm["alarm"] else "watch", "BKBM is not current", detail, "brp show benchmarks BKBM")
    for row in session.rows(query("show.approvals"), everything=False):
        detail = f"Proposed by {row['requested_by']}: {row['summary']}"
        yield Item("act", f"The {row['kind']} {row['id']} awaits approval", detail, "brp show approvals")
    for row in session.rows(query("show.overrides")):
        if how := {"proposed": "awaits approval", "approved": "is in force"}.get(row["status"]):
            detail = f"Proposed by {row['proposed_by']}, until {row['expires_at']:%Y-%m-%d %H:%M} UTC: {row['reason']}"
            yield Item("watch", f"An override, {quoted(row)}, {how}", detail, "brp show overrides")


def _operations(session: Session) -> Iterator[Item]:
    for row in session.rows(query("report.failing_sources")):
        yield Item(
            "watch",
            f"The last load from {row['source']} failed",
            f"{row['error_code']}: {row['error']}",
            "brp show runs",
        )
    for row in session.rows(query("report.undelivered")):
        yield Item(
            "watch", f"{counted(row['waiting'], row['channel'])} not yet delivered", "", f"brp show {row['channel']}s"
        )
