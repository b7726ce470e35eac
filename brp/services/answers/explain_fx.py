"""Explains an exchange rate: where it came from, and where it went."""

import json
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal

from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import FX_SPOT
from brp.domain.delivery.fx_rates import FX_RATES
from brp.domain.fx.crosses import Pair
from brp.domain.fx.dated import rates_from
from brp.domain.fx.spot_rate import SpotRate
from brp.domain.rows import Row, as_text, quoted
from brp.domain.serving.order import Order
from brp.services.answers import fx, lineage
from brp.services.answers.inquiry import Inquiry
from brp.services.answers.lineage import Step, utc

_FIRST_RANGE = 500


def explain_pair(inquiry: Inquiry, pair: Pair, on: date | None) -> Iterator[Step]:
    session, rate = inquiry.session, fx.rate(inquiry, pair, on, allow_stale=True, smallest=Decimal(0))
    how = f"from {rate.provider_id}{', derived' * rate.is_derived}; valid at {utc(rate.valid_at)}"
    state = f"the rate for {on}" if on else lineage.freshness(rate.stale_after, inquiry.now)
    yield Step("rate", f"{quoted(rate.as_row())} {how}, {state}")
    if rate.provider_id == fx.OVERRIDE:
        (override,) = session.rows(query("holds.override"), id=rate.source_version)
        proposed = f"proposed by {override['proposed_by']} at {utc(override['proposed_at'])}: {override['reason']}"
        yield Step("override", f"{override['id']}, {quoted(override)}, {proposed}")
        yield from lineage.decisions(session, override["id"])
    label = "leg" if rate.row_ids[1:] else "inverse of" if rate.is_derived else "published"
    until = rate.valid_at if on else lineage.END_OF_TIME
    traced = [
        step
        for row_id in rate.row_ids
        for step in lineage.trace(session, FX_SPOT, label, rate.provider_id, row_id, until)
    ]
    yield from traced
    named = {step.detail.partition(",")[0] for step in traced}
    open_holds = session.rows(query("explain.open_holds"), dataset=FX_SPOT.name)
    yield from lineage.holds(
        session, (h for h in open_holds if set(h["series"].split("/")) == set(pair) and h["id"] not in named)
    )
    yield from _not_chosen(inquiry, rate, on)
    if not on:
        yield from _delivery(inquiry, rate)


def _not_chosen(inquiry: Inquiry, rate: SpotRate, on: date | None) -> Iterator[Step]:
    order = inquiry.order()
    for offer in _offers(inquiry, rate.pair, on):
        if offer["provider_id"] != rate.provider_id:
            rank = order.rank(FX_SPOT.name, rate.pair, offer["provider_id"])
            why = (f"rank {rank}" if rank else "not in the provider order") + ", derived" * offer["is_derived"]
            yield Step(
                "not chosen", f"{quoted(offer)} from {offer['provider_id']} ({why}), valid at {utc(offer['valid_at'])}"
            )


def _offers(inquiry: Inquiry, pair: Pair, on: date | None) -> list[Row]:
    if not on:
        return inquiry.session.rows(query("explain.offers"), base=pair[0], quote=pair[1])
    quotes = inquiry.session.rows(query("fx.quotes_on"), day=on)
    providers = sorted({quote["provider_id"] for quote in quotes})
    return [rate.as_row() for name in providers for rate in rates_from(quotes, pair, Order.of_only(name))]


def _delivery(inquiry: Inquiry, rate: SpotRate) -> Iterator[Step]:
    """Say whether the rate has been written back, and what became of its event."""
    pair = {"base_currency": rate.base_currency, "quote_currency": rate.quote_currency}
    until = inquiry.as_of or lineage.END_OF_TIME
    events = _last_event(inquiry.session, pair, until)
    updates = [each for event in events for each in json.loads(event["detail"])["pairs_updated"]]
    written = next((each["mid_rate"] for each in updates if each.items() >= pair.items()), None)
    if written != as_text(rate.mid_rate):
        yield Step(
            "write-back", f"this rate has not been written{f'; the last that was is {written}' if written else ''}"
        )
        return
    event = events[0]
    where = f"{event['target_table']} ({event['target']})"
    yield Step("write-back", f"{where} at {utc(event['committed_at'])}, refresh {event['refresh_id']}")
    fate = f"waiting for {event['destination']}" if event["destination"] else "in the outbox, since no bus was set"
    if event["delivered_at"] and event["delivered_at"] <= until:
        fate = f"delivered to {event['destination']} at {utc(event['delivered_at'])}"
    yield Step("event", f"market_rates_updated {json.loads(event['detail'])['event_id']}, {fate}")


def _last_event(session: Session, pair: dict[str, str], until: datetime) -> list[Row]:
    """Find the last event that named a pair, if any did. Ever longer ranges are searched, from the newest back."""
    wanted = {"kind": FX_RATES.detail_type, "pair": json.dumps(pair).strip("{}"), "until": until}
    last, length = session.next("outbox", "message_seq") - 1, _FIRST_RANGE
    while last > 0:
        if found := session.value(query("explain.last_event_in"), first=last - length + 1, last=last, **wanted):
            return session.rows(query("explain.event"), message_seq=found, kind=FX_RATES.detail_type)
        last, length = last - length, length * 8
    return []
