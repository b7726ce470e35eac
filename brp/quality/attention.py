"""Works out what needs a person's attention now, the most urgent first. It does not rely on the monitor."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Any

from brp.answers import series
from brp.answers.inquiry import Inquiry, inquiring
from brp.answers.series import Series
from brp.changes import holds
from brp.changes.ledger import Hold, waiting_proposals
from brp.core.errors import Code
from brp.core.settings import Settings
from brp.core.text import Row, counted, listed, minute, quoted
from brp.datasets.catalogue import DATASETS, FX_SPOT, hold_title
from brp.delivery.declared import MIRRORS
from brp.delivery.mirror import AnyMirror
from brp.delivery.write_back import Route
from brp.outbox import alerts
from brp.quality import monitoring, record
from brp.quality.freshness import StaleReasons, freshness_of
from brp.quality.monitoring import reconcile_table
from brp.quality.scoring import RUN_IT, is_below, is_unmonitored, why_halted
from brp.rates.board_store import suspended_names
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse

_MOST_HOLDS, _MOST_NAMED = 25, 3
OF_OWN_TABLES = ("write-back",)
"""The summaries of these kinds of change may have a customer's data."""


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
    """This names the kind of thing that the item is about, and which one: such as a hold or a rate."""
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
        finders = [_holds, _approvals, _suspensions, _stale_feeds, _bkbm, _providers, _loads, _outbox]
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
            yield Item(Urgency.NO_PRICE, f"{name} has no rate", detail, "brp show runs", ("decisions", "override"))
        elif (due := served[name]["stale_after"]) < now:
            yield Item(Urgency.NO_PRICE, f"{name} is stale", detail, f"brp explain {name}", ("rate", name), due)


def _holds(inquiry: Inquiry) -> Iterator[Item]:
    found = suspect_holds(inquiry.session)
    until = holds.served_until(inquiry.session, (hold.dataset for hold in found))
    found.sort(key=lambda hold: until[hold.id].timestamp() if hold.id in until else float("inf"))
    loads = list(by_load(found).items())
    for run_id, (first, *others) in loads[:_MOST_HOLDS]:
        id_, due = run_id if others else first.id, until.get(first.id)
        command = f'brp release {id_} --reason "..."  or  brp dismiss {id_} --reason "..."'
        if others:
            title = f"{1 + len(others)} series from one load of {first.provider_id} are held"
            detail = f"They are {listed(hold.series for hold in (first, *others))}."
            yield Item(Urgency.HOLD, title, detail, command, ("run", id_), due)
        else:
            yield Item(
                Urgency.HOLD,
                f"{hold_title(first.dataset, first.series, first.provider_id)} is held",
                f"{first.reason}.",
                command,
                ("hold", id_),
                due,
            )
    if more := len(loads[_MOST_HOLDS:]):
        yield Item(Urgency.HOLD, f"{counted(more, 'more load')} with holds", "", "brp show holds", ("decisions", ""))


def suspect_holds(session: Session) -> list[Hold]:
    """List the open holds, except those of loads that only wait for a second person, which are proposals."""
    waiting = {id_ for each in waiting_proposals(session) if each.kind == "load" for id_ in each.subject_ids}
    found = [Hold(**row) for row in session.rows(query("show.holds"), everything=False)]
    return [hold for hold in found if not (hold.id in waiting and hold.cause == "unapproved")]


def by_load(found: Iterable[Hold]) -> dict[str, list[Hold]]:
    """Group holds by the id of the load that last added to each."""
    groups: dict[str, list[Hold]] = {}
    for hold in found:
        groups.setdefault(hold.run_id, []).append(hold)
    return groups


def safe_summary(kind: str, summary: str) -> str:
    """Give a change's summary. A write-back of the bank's own may be about customers, so its figures are left out."""
    return "a change to a table of your own" if kind in OF_OWN_TABLES else summary


def _approvals(inquiry: Inquiry) -> Iterator[Item]:
    for proposal in waiting_proposals(inquiry.session):
        title, id_ = f"The {proposal.kind} {proposal.id} awaits approval", proposal.id
        detail = f"{proposal.proposed_by} proposed {safe_summary(proposal.kind, proposal.summary)}."
        yield Item(Urgency.APPROVAL, title, detail, _approve(id_), ("proposal", id_))
    for row in inquiry.session.rows(query("show.overrides")):
        if row["status"] == "approved":
            detail = f"{row['proposed_by']} proposed it, until {minute(row['expires_at'])}: {row['reason']}"
            yield Item(
                Urgency.WATCH,
                f"An override, {quoted(row)}, is in force",
                detail,
                "brp show overrides",
                ("decisions", row["id"]),
            )


def _suspensions(inquiry: Inquiry) -> Iterator[Item]:
    for name in suspended_names(inquiry.session):
        detail, command = "Payments cannot be priced in it.", f'brp resume {name} --reason "..."'
        yield Item(Urgency.WATCH, f"{name} is suspended", detail, command, ("decisions", "suspensions"))


def _approve(id_: str) -> str:
    return f'brp approve {id_} --reason "..."'


def _stale_feeds(inquiry: Inquiry) -> Iterator[Item]:
    """Name the FX providers that have stopped, and the curves, benchmarks and indices that are stale."""
    ignored, reasons = inquiry.settings.unmonitored, StaleReasons(inquiry, FX_SPOT)
    providers = inquiry.session.rows(query("report.fx_providers"))
    stopped = [row for row in providers if row["stale_after"] < inquiry.now]
    for row in (each for each in stopped if not is_unmonitored(ignored, FX_SPOT.name, each["provider_id"])):
        detail = f"It has had no fresh rate since {minute(row['stale_after'])}. "
        detail += reasons.of(row["provider_id"])
        urgency = Urgency.WATCH if len(stopped) < len(providers) else Urgency.STALE
        yield Item(urgency, f"{FX_SPOT.name} is stale for {row['provider_id']}", detail, "brp show runs")
    for dataset in (each for each in DATASETS.values() if each is not FX_SPOT):
        if stale := [each for each in freshness_of(inquiry, dataset) if each.why_stale and not each.is_unmonitored]:
            title = f"{dataset.name} is stale for {listed((each.title for each in stale), 6)}"
            detail = f"{stale[0].title} has been stale since {minute(stale[0].stale_after)}. {stale[0].why_stale}"
            yield Item(Urgency.STALE, title, detail, "brp show runs", ("dataset", dataset.name))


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
        detail = f"It last ran at {minute(scores[0]['checked_at'])}, so `brp gate` tells consumers to halt. {RUN_IT}"
        yield Item(Urgency.HALT, "The quality monitor has stopped", detail, command)
    elif not scores:
        detail = f"It has never run. Until it does, `brp gate` tells consumers to halt. {RUN_IT}"
        yield Item(Urgency.WATCH, "The quality monitor is not running", detail, command)
    for score in filter(is_below, scores):
        detail = why_halted(score, breaks)
        yield Item(Urgency.HALT, f"Consumers of {score['dataset']} should halt", detail, "brp show breaks")
    compared_live = {"providers", "warehouse", *(mirror.table for mirror in MIRRORS.values())}
    for place, count in Counter(row["place"] for row in breaks if row["place"] not in compared_live).items():
        yield Item(Urgency.NOT_DELIVERED, f"{counted(count, 'open break')} in {place}", "", "brp show breaks")


def _loads(inquiry: Inquiry) -> Iterator[Item]:
    for row in inquiry.session.rows(query("report.failing_sources")):
        title = f"The last load from {row['source']} failed"
        yield Item(Urgency.WATCH, title, why_failed(row), "brp show runs", ("run", row["run_id"]))
    for row in inquiry.session.rows(query("report.rejecting_sources")):
        title = f"The last load from {row['provider_id']} rejected {counted(row['rejected'], 'row')}"
        yield Item(Urgency.WATCH, title, f"It read {row['origin']}.", "brp show rejects", ("run", row["run_id"]))


def why_failed(load: Row) -> str:
    """Give a failed load's cause, and the usual remedy for its error code."""
    code = Code.__members__.get(load["error_code"])
    return f"{load['error_code']}: {(load['error'] or '').rstrip('.')}. {code.value if code else ''}".strip()


def _outbox(inquiry: Inquiry) -> Iterator[Item]:
    for row in inquiry.session.rows(query("report.undelivered")):
        title, detail = f"{counted(row['waiting'], row['channel'])} not yet delivered", "The next run tries again."
        yield Item(Urgency.WATCH, title, detail, f"brp show {row['channel']}s")


def _delivery(found: monitoring.Reconciliation) -> Iterator[Item]:
    mirror, about = found.mirror, ("delivery", found.mirror.name)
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
