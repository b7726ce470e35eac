"""What is worth waking someone for. Each alert is one incident, however many runs see it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from brp.domain.delivery.mirror import TargetRow
from brp.domain.fx.crosses import Pair
from brp.domain.rows import Row, as_text, counted

_MOST_NAMED = 12


@dataclass(frozen=True)
class Alert:
    """An alert is a message for an operator. It is raised only once for each `incident`."""

    kind: str
    incident: str
    message: str


@dataclass(frozen=True)
class Condition:
    """A condition is something watched, which raises an alert whenever its `state` changes.

    A `state` of None means that all is well.
    """

    subject: str
    state: str | None
    kind: str
    message: str


def stale_fx(delivered: Iterable[TargetRow], now: datetime) -> list[Alert]:
    """Build an alert for each provider that has stale rates in the consumer's table.

    The incident is named for the latest expiry, so a new one begins each time that more rates go stale.
    """
    stale: dict[object, dict[Pair, datetime]] = defaultdict(dict)
    for row in delivered:
        if isinstance(stale_after := row["stale_after"], datetime) and stale_after < now:
            stale[row["provider_id"]][str(row["base_currency"]), str(row["quote_currency"])] = stale_after
    alerts = []
    for provider_id, rows in stale.items():
        since, pairs = max(rows.values()), _named(sorted(rows))
        message = f"payments.fx_rates has {counted(len(rows), 'stale rate')} from {provider_id}: {pairs}."
        alerts.append(Alert("fx_stale", f"{provider_id}:{as_text(since)}", message))
    return alerts


def missing_fx(delivered: Iterable[TargetRow], required: Sequence[Pair]) -> Condition:
    present = {(row["base_currency"], row["quote_currency"]) for row in delivered}
    if missing := _named([pair for pair in required if pair not in present]):
        return Condition("fx_required", missing, "fx_missing", f"payments.fx_rates has no rate for {missing}.")
    return Condition("fx_required", None, "fx_complete", "payments.fx_rates has every required pair again.")


def rate_held(run_id: str, provider_id: str, holds: Sequence[Row]) -> Alert:
    each = listed([f"{hold['reason']} (hold {hold['hold_id']})" for hold in holds], "; ")
    return Alert("rate_held", run_id, f"Held from {provider_id}: {each}. Release or dismiss each.")


def write_back_held(request_id: str, summary: str) -> Alert:
    return Alert("write_back_held", request_id, f"A write-back waits for approval {request_id}: {summary}.")


def quality(halted: Sequence[str]) -> Condition:
    if names := ", ".join(sorted(halted)):
        return Condition("quality", names, "quality_breach", f"Consumers of {names} should halt: `brp show breaks`.")
    return Condition("quality", None, "quality_recovered", "Every dataset meets the quality threshold again.")


def new_breaks(monitor_seq: int, breaks: Sequence[Row]) -> Alert:
    each = listed([f"{row['place']} {row['subject']}: {row['detail']}" for row in breaks], "; ")
    return Alert("breaks_opened", str(monitor_seq), f"{counted(len(breaks), 'new break')}: {each}.")


def ticks_lost(topic: str, partition: int, first: int, last: int) -> Alert:
    message = f"Kafka discarded offsets {first} to {last} of {topic}, partition {partition}, before they were read."
    return Alert("ticks_lost", f"{topic}:{partition}:{first}", message)


def ticks_topic_replaced(topic: str, identity: str) -> Alert:
    message = (
        f"{topic} has been re-created, or is on another cluster, so it is being read from its start. "
        "Whatever the old topic held unread is not stored."
    )
    return Alert("ticks_topic_replaced", f"{topic}:{identity}", message)


def categorisation_drift(day: Row) -> Alert:
    share = f"{day['auto_rate_pct']}% of {counted(day['total_transactions'], 'transaction')}"
    message = f"On {day['metric_date']}, only {share} were categorised automatically."
    return Alert("categorisation_drift", as_text(day["metric_date"]), message)


def bkbm(alarm: Row) -> Condition:
    """Turn the row of the BKBM alarm view into a condition.

    The state is the last day missed, so there is one alert each business day.
    """
    published_on = alarm["last_published_on"]
    if not alarm["alarm"]:
        return Condition("bkbm", None, "bkbm_recovered", f"BKBM is published again, most recently for {published_on}.")
    days, missed_on = alarm["consecutive_carry_forward_days"], alarm["last_missed_on"]
    last = f"The last published one is for {published_on}." if published_on else "There is no earlier one to carry."
    message = f"BKBM has not been published for {days} business days in a row, up to {missed_on}. {last}"
    return Condition("bkbm", as_text(missed_on), "bkbm_carry_forward", message)


def _named(pairs: Sequence[Pair]) -> str:
    return listed(list(map("/".join, pairs)), ", ")


def listed(items: Sequence[str], separator: str) -> str:
    """Join the first few items, and say how many more there are."""
    others = items[_MOST_NAMED:]
    return separator.join(items[:_MOST_NAMED]) + (f" and {len(others)} more" if others else "")
