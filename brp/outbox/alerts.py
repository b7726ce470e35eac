"""What is worth waking someone for. Each alert is one incident, however many runs see it.

An alert that asks for action gives the facts, and ends with the next command to run.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from brp.core.text import Row, TargetRow, as_text, counted, minute
from brp.core.vocabulary import Pair

_MOST_NAMED = 12


@dataclass(frozen=True)
class Message:
    """An event or an alert."""

    idempotency_key: str
    destination: str | None
    """The environment and the bus or topic that it was written for. With none, it stays in the outbox."""
    kind: str
    detail: Mapping[str, Any]

    @property
    def is_good_news(self) -> bool:
        """Say whether this is the alert that a watched condition is well again."""
        return self.detail.get("state", "") is None


@dataclass(frozen=True)
class Alert:
    """An alert is a message for an operator. It is raised only once for each `incident`."""

    kind: str
    incident: str
    message: str
    page: str | None = None
    """This is the path of the console's page on which it can be dealt with."""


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
        message += f" The last went stale at {minute(since)}." + next_step("brp show runs")
        alerts.append(Alert("fx_stale", f"{provider_id}:{as_text(since)}", message))
    return alerts


def missing_fx(delivered: Iterable[TargetRow], required: Sequence[Pair]) -> Condition:
    present = {(row["base_currency"], row["quote_currency"]) for row in delivered}
    if missing := _named([pair for pair in required if pair not in present]):
        message = f"payments.fx_rates has no rate for {missing}." + next_step("brp show holds", "brp show rejects")
        return Condition("fx_required", missing, "fx_missing", message)
    return Condition("fx_required", None, "fx_complete", "payments.fx_rates has every required pair again.")


def provider_changed(change: str | None, pairs: int) -> Condition:
    if change:
        message = f"Payments has {counted(pairs, 'rate')} from {change}, since that is late, frozen or held."
        message += next_step("brp show runs", "brp show holds")
        return Condition("fx_provider", change, "fx_provider_changed", message)
    return Condition("fx_provider", None, "fx_provider_returned", "Payments has its usual providers' rates again.")


def fx_frozen(run_id: str, provider_id: str, pairs: Sequence[str]) -> Alert:
    message = (
        f"{provider_id} is frozen for {first_few(pairs, ', ')}: it keeps repeating the rate under new times, "
        "or a currency has been withdrawn. Such a rate does not count as fresh."
    )
    return Alert("fx_frozen", run_id, message + next_step(f"brp explain {pairs[0]}"))


def fx_suspended(name: str, number: int, by: str, reason: str) -> Alert:
    message = f"{by} has suspended {name}, so payments cannot be priced in it: {reason}."
    return Alert("fx_suspended", f"{name}:{number}", message + next_step(f"brp resume {name} --reason TEXT"))


def rate_held(run_id: str, provider_id: str, holds: Sequence[Row], served_until: Mapping[str, datetime]) -> Alert:
    """Build the alert for a load's holds. `served_until` says when the rate served in place of each goes stale."""
    each = first_few([f"{hold['reason']} (hold {hold['hold_id']})" for hold in holds], "; ")
    times = [served_until[hold["hold_id"]] for hold in holds if hold["hold_id"] in served_until]
    meanwhile = (
        f"What is served meanwhile is stale from {minute(min(times))}." if times else "No rate is served in its place."
    )
    id_ = holds[0]["hold_id"] if len(holds) == 1 else "ID"
    commands = f'brp release {id_} --reason "..."', f'brp dismiss {id_} --reason "..."'
    message = f"Held from {provider_id}: {each}. {meanwhile} The console shows it beside other providers' rates."
    return Alert(
        "rate_held", run_id, message + next_step(*commands), f"/hold/{id_}" if len(holds) == 1 else f"/run/{run_id}"
    )


def write_back_held(request_id: str, summary: str) -> Alert:
    message = f"A write-back waits for approval {request_id}: {summary}."
    message += next_step(f'brp approve {request_id} --reason "..."')
    return Alert("write_back_held", request_id, message, "/decisions")


def quality(halted: Sequence[str]) -> Condition:
    if names := ", ".join(sorted(halted)):
        message = f"Consumers of {names} should halt, because it fails the monitor's checks."
        return Condition("quality", names, "quality_breach", message + next_step("brp show breaks"))
    return Condition("quality", None, "quality_recovered", "Every dataset meets the quality threshold again.")


def new_breaks(monitor_seq: int, breaks: Sequence[Row]) -> Alert:
    each = first_few([f"{row['place']} {row['subject']}: {row['detail']}" for row in breaks], "; ")
    return Alert(
        "breaks_opened",
        str(monitor_seq),
        f"{counted(len(breaks), 'new break')}: {each}." + next_step("brp show breaks"),
    )


def ticks_lost(topic: str, partition: int, first: int, last: int) -> Alert:
    message = f"Kafka discarded offsets {first} to {last} of {topic}, partition {partition}, before they were read."
    return Alert("ticks_lost", f"{topic}:{partition}:{first}", message + next_step("brp ticks replay FILE"))


def ticks_topic_replaced(topic: str, identity: str) -> Alert:
    message = (
        f"{topic} has been re-created, or is on another cluster, so it is being read from its start. "
        "Whatever the old topic held unread is not stored."
    )
    return Alert("ticks_topic_replaced", f"{topic}:{identity}", message + next_step("brp ticks stats"))


def stale_ticks(dataset: str, series: Sequence[str]) -> Condition:
    if not series:
        return Condition(dataset, None, "ticks_fresh", f"Every expected series of {dataset} is ticking again.")
    names = first_few(series, ", ")
    message = f"{dataset} has had no sound tick of {names} for five minutes of open market."
    return Condition(dataset, names, "ticks_stale", message + next_step("brp ticks gaps"))


def categorisation_drift(day: Row) -> Alert:
    share = f"{day['auto_rate_pct']}% of {counted(day['total_transactions'], 'transaction')}"
    message = f"On {day['metric_date']}, only {share} were categorised automatically."
    message += next_step('brp sql "SELECT * FROM risk_customer.v_category_metrics_daily"')
    return Alert("categorisation_drift", as_text(day["metric_date"]), message)


def bkbm(alarm: Row) -> Condition:
    """Turn the row of the BKBM alarm view into a condition.

    The state is the last day missed, so there is one alert each business day.
    """
    published_on = alarm["last_published_on"]
    if not alarm["alarm"]:
        return Condition("bkbm", None, "bkbm_recovered", f"BKBM is published again, most recently for {published_on}.")
    message = bkbm_facts(alarm) + next_step("brp show runs")
    return Condition("bkbm", as_text(alarm["last_missed_on"]), "bkbm_carry_forward", message)


def bkbm_unchecked(day: date) -> Alert:
    message = f"carry_forward_monitor has not completed its check of BKBM for {day}."
    return Alert("bkbm_unchecked", as_text(day), message + next_step("brp doctor"))


def bkbm_facts(alarm: Row) -> str:
    days, published_on = alarm["consecutive_carry_forward_days"], alarm["last_published_on"]
    last = f"The last published one is for {published_on}." if published_on else "There is no earlier one to carry."
    return f"BKBM has not been published for {days} business days in a row, up to {alarm['last_missed_on']}. {last}"


def next_step(*commands: str) -> str:
    """Write the sentence that ends an alert, from the commands that a person may choose among."""
    return f" Next: {' or '.join(f'`{command}`' for command in commands)}"


def _named(pairs: Sequence[Pair]) -> str:
    return first_few(list(map("/".join, pairs)), ", ")


def first_few(items: Sequence[str], separator: str) -> str:
    """Join the first few items, and say how many more there are."""
    others = items[_MOST_NAMED:]
    return separator.join(items[:_MOST_NAMED]) + (f" and {len(others)} more" if others else "")


def describe_alerts(raised: Iterable[Alert | Condition]) -> list[str]:
    return [f"Alert {alert.kind}: {alert.message}" for alert in raised]
