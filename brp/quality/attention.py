"""Works out what needs a person's attention now, the most urgent first. It does not rely on the monitor."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Any

from brp.answers import series
from brp.answers.inquiry import Inquiry, inquiring
from brp.answers.series import Series
from brp.changes import holds
from brp.changes.ledger import waiting_proposals
from brp.core.settings import Settings
from brp.core.text import Row, counted, listed, minute, quoted
from brp.datasets.catalogue import DATASETS, FX_SPOT, hold_title
from brp.delivery.declared import MIRRORS
from brp.delivery.mirror import AnyMirror
from brp.delivery.write_back import Route
from brp.outbox import alerts
from brp.quality import monitoring, record
from brp.quality.monitoring import reconcile_table
from brp.quality.scoring import is_below
from brp.warehouse.schema import query
from brp.warehouse.session import Warehouse

_MOST_HOLDS, _MOST_NAMED = 25, 3


class Urgency(IntEnum):
    """These say what an item is about, from the most urgent. Those before WATCH ask for action now."""

    NO_PRICE = 1
    HOLD = 2
    APPROVAL = 3
    NOT_DELIVERED = 4
    STALE = 5
    HALT = 6
    WATCH = 7


@dataclass(frozen=True)
class Item:
    urgency: Urgency
    title: str
    detail: str
    command: str
    about: tuple[str, str] = ("feeds", "")
    """This names the kind of thing that the item is about, and which one: a hold, a request, a rate or a delivery."""
    due: datetime | None = None
    """This is when a served rate goes stale, or went stale, if nobody acts."""


@dataclass(frozen=True)
class Attention:
    items: list[Item]
    required_rates: list[Row]
    """These are the served rates of the required pairs."""
    has_loaded: bool


def needing_attention(
    warehouse: Warehouse, settings: Settings, route_for: Callable[[AnyMirror], Route[Any]], is_sample: bool
) -> Attention:
    """List what needs attention. Nobody is expected to monitor the bundled sample."""
    with inquiring(warehouse, settings) as inquiry:
        served = {Series.of(FX_SPOT, row).name: row for row in series.newest(inquiry, FX_SPOT)}
        required = ["/".join(pair) for pair in inquiry.settings.required_pairs]
        has_loaded = inquiry.session.value(query("quality.has_loaded"))
        finders = [_holds, _approvals, _stale_feeds, _bkbm, _providers, _loads, _outbox]
        finders += [_monitor] if has_loaded and not is_sample else []
        items = [item for find in finders for item in find(inquiry)]
        in_use = [mirror for mirror in MIRRORS.values() if _has_rows(inquiry, mirror.dataset)]
        expected = [monitoring.read_expected(inquiry.session, mirror) for mirror in in_use]
    items += [item for each in expected for item in _delivery(reconcile_table(route_for, each))]
    items += _without_a_price(required, served, settings.clock()) if served else ()
    items.sort(key=lambda item: (item.urgency, item.due.timestamp() if item.due else float("inf")))
    return Attention(items, [served[name] | {"name": name} for name in required if name in served], has_loaded)


def _without_a_price(required: list[str], served: dict[str, Row], now: datetime) -> Iterator[Item]:
    detail = "Payments cannot be priced from it. Load a newer rate, or override it."
    for name in required:
        if name not in served:
            yield Item(Urgency.NO_PRICE, f"{name} has no rate", detail, "brp show runs")
        elif (due := served[name]["stale_after"]) < now:
            yield Item(Urgency.NO_PRICE, f"{name} is stale", detail, f"brp explain {name}", ("rate", name), due)


def _holds(inquiry: Inquiry) -> Iterator[Item]:
    found = inquiry.session.rows(query("show.holds"), everything=False)
    until = holds.served_until(inquiry.session, (hold["dataset"] for hold in found))
    found.sort(key=lambda hold: until[hold["id"]].timestamp() if hold["id"] in until else float("inf"))
    for hold in found[:_MOST_HOLDS]:
        title, id_ = f"{hold_title(hold)} is held", hold["id"]
        command = f'brp release {id_} --reason "..."  or  brp dismiss {id_} --reason "..."'
        yield Item(Urgency.HOLD, title, f"{hold['reason']}.", command, ("hold", id_), until.get(id_))
    if more := len(found[_MOST_HOLDS:]):
        yield Item(Urgency.HOLD, counted(more, "more hold"), "", "brp show holds", ("request", ""))


def _approvals(inquiry: Inquiry) -> Iterator[Item]:
    for row in waiting_proposals(inquiry.session):
        # A write-back of the bank's own may be about anything, customers included, so its figures are not repeated.
        summary = "a change to a table of your own" if row["kind"] == "write-back" else row["summary"]
        title, id_ = f"The {row['kind']} {row['id']} awaits approval", row["id"]
        about = ("hold", row["subject"].split()[0]) if row["kind"] in ("release", "load") else ("request", id_)
        yield Item(Urgency.APPROVAL, title, f"{row['proposed_by']} proposed {summary}.", _approve(id_), about)
    for row in inquiry.session.rows(query("show.overrides")):
        if row["status"] == "approved":
            detail = f"{row['proposed_by']} proposed it, until {minute(row['expires_at'])}: {row['reason']}"
            yield Item(
                Urgency.WATCH,
                f"An override, {quoted(row)}, is in force",
                detail,
                "brp show overrides",
                ("request", row["id"]),
            )


def _approve(id_: str) -> str:
    return f'brp approve {id_} --reason "..."'


def _stale_feeds(inquiry: Inquiry) -> Iterator[Item]:
    """Name the stale curves, benchmarks and indices, and the FX providers that have stopped."""
    ignored = {name.upper() for name in inquiry.settings.unmonitored}
    for dataset in (each for each in DATASETS.values() if each.name.upper() not in ignored):
        table, watched = ("fx_candidates", "provider_id") if dataset is FX_SPOT else (dataset.name, dataset.watched)
        rows = inquiry.session.rows(query("report.watched", rows=f"market_raw.served_{table}", watched=watched))
        stale = [row for row in rows if row["stale_after"] < inquiry.now and row["name"].upper() not in ignored]
        if stale:
            since = max(row["stale_after"] for row in stale)
            has_another = dataset is FX_SPOT and len(stale) < len(rows)
            yield Item(
                Urgency.WATCH if has_another else Urgency.STALE,
                f"{dataset.name} is stale for {listed((row['name'] for row in stale), 6)}",
                f"Nothing has been fresh since {minute(since)}. Find out why its provider has stopped.",
                "brp show runs",
            )


def _bkbm(inquiry: Inquiry) -> Iterator[Item]:
    (alarm,) = inquiry.session.rows(query("bkbm.alarm"))
    if alarm["consecutive_carry_forward_days"]:
        detail = alerts.bkbm_facts(alarm) if alarm["alarm"] else f"It was not published for {alarm['last_missed_on']}."
        urgency = Urgency.STALE if alarm["alarm"] else Urgency.WATCH
        yield Item(urgency, "BKBM is not current", detail, "brp show benchmarks BKBM")


def _monitor(inquiry: Inquiry) -> Iterator[Item]:
    """Report what only the monitor knows: whether consumers should halt, and breaks in tables of the bank's own."""
    session = inquiry.session
    scores, breaks = record.scores(session, inquiry.now), session.rows(query("show.breaks"))
    command = "python -m flows.quality_monitor"
    if scores and scores[0]["overdue_at"] < inquiry.now:
        detail = f"It last ran at {minute(scores[0]['checked_at'])}, so `brp gate` tells consumers to halt."
        yield Item(Urgency.HALT, "The quality monitor has stopped", detail, command)
    elif not scores:
        detail = "It has never run. Until it does, `brp gate` tells consumers to halt."
        yield Item(Urgency.WATCH, "The quality monitor is not running", detail, command)
    for score in filter(is_below, scores):
        failed = [row for row in breaks if (row["dataset"], row["break_type"]) == (score["dataset"], "failed_check")]
        detail = f"It fails the check that {'; and that '.join(row['subject'] for row in failed)}."
        yield Item(Urgency.HALT, f"Consumers of {score['dataset']} should halt", detail, "brp show breaks")
    compared_live = {"providers", "warehouse", *(mirror.table for mirror in MIRRORS.values())}
    for place, count in Counter(row["place"] for row in breaks if row["place"] not in compared_live).items():
        yield Item(Urgency.NOT_DELIVERED, f"{counted(count, 'open break')} in {place}", "", "brp show breaks")


def _loads(inquiry: Inquiry) -> Iterator[Item]:
    for row in inquiry.session.rows(query("report.failing_sources")):
        title = f"The last load from {row['source']} failed"
        yield Item(Urgency.WATCH, title, f"{row['error_code']}: {row['error']}", "brp show runs")
    for row in inquiry.session.rows(query("report.rejecting_sources")):
        title = f"The last load from {row['provider_id']} rejected {counted(row['rejected'], 'row')}"
        yield Item(Urgency.WATCH, title, f"It read {row['origin']}.", "brp show rejects")


def _outbox(inquiry: Inquiry) -> Iterator[Item]:
    for row in inquiry.session.rows(query("report.undelivered")):
        title, detail = f"{counted(row['waiting'], row['channel'])} not yet delivered", "The next run tries again."
        yield Item(Urgency.WATCH, title, detail, f"brp show {row['channel']}s")


def _delivery(found: monitoring.Reconciliation) -> Iterator[Item]:
    mirror, about = found.mirror, ("delivery", found.mirror.dataset)
    command = f"python -m flows.{mirror.name}"
    if found.failure:
        yield Item(Urgency.WATCH, f"{mirror.table} cannot be checked", str(found.failure), "brp doctor", about)
    elif found.differences and found.is_embedded and found.is_empty:
        detail = f"Consumers have none of {mirror.dataset} until its write-back runs."
        yield Item(Urgency.WATCH, f"{mirror.table} is empty", detail, command, about)
    elif found.differences:
        count = f"{'At least ' * found.is_partial}{counted(len(found.differences), 'row')}"
        detail = f"{count} must change: {listed((each.subject for each in found.differences), _MOST_NAMED)}."
        yield Item(Urgency.NOT_DELIVERED, f"{mirror.table} differs from the warehouse", detail, command, about)


def _providers(inquiry: Inquiry) -> Iterator[Item]:
    found = monitoring.provider_breaks(inquiry.session, inquiry.now)
    for kind, title in (("divergence", "Providers disagree on"), ("frozen", "A live feed has stopped moving for")):
        if these := [each for each in found if each.break_type == kind]:
            detail = "; ".join(f"{each.subject.split()[0]}: {each.detail}" for each in these[:_MOST_NAMED])
            pair = these[0].subject.split()[0]
            yield Item(
                Urgency.WATCH, f"{title} {counted(len(these), 'pair')}", f"{detail}.", "brp show breaks", ("rate", pair)
            )


def _has_rows(inquiry: Inquiry, dataset: str) -> bool:
    return bool(inquiry.session.rows(query("quality.any_row", view=f"market_raw.{dataset}")))
