"""Finds the rate that a name means, in any dataset, and explains it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

from brp.answers import curves, fx, lineage
from brp.answers.fx import SpotRate, spot_rate
from brp.answers.inquiry import Inquiry, dataset_named, dated_rows
from brp.answers.lineage import Step, utc
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, as_text, quoted
from brp.core.validation import currency_pair
from brp.core.vocabulary import Pair, canonical_tenor, length_in_days
from brp.datasets.catalogue import BENCHMARK_RATES, DATASETS, FX_SPOT, read_subject, series_name
from brp.datasets.dataset import Dataset
from brp.delivery.fx_rates import FX_RATES
from brp.rates.board import OVERRIDE
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_EXAMPLES = "Name a rate such as NZD/USD, 'NZD/USD 3M', 'NZ 2Y', 'BKBM 3M', RBNZ_OCR or 'property NZ'."

_FIRST_RANGE = 500


def explain_rate(inquiry: Inquiry, name: str, on: date | None = None, dataset_name: str | None = None) -> list[Step]:
    """Explain a rate. A name that several datasets have means the first of them, unless it starts with the dataset."""
    words = re.split(r"[\s:]+", name.strip())
    if not dataset_name and words[1:] and dataset_named(words[0]):
        dataset_name, *words = words
    if dataset_name and not dataset_named(dataset_name):
        raise UsageError(f"there is no dataset {dataset_name}", f"Choose from {', '.join(DATASETS)}.")
    datasets = [each for each in DATASETS.values() if not dataset_name or each is dataset_named(dataset_name)]
    if FX_SPOT in datasets and (pair := _as_pair(" ".join(words))):
        return list(explain_pair(inquiry, pair, on))
    for dataset in (each for each in datasets if each is not FX_SPOT):
        if steps := list(_explain_dated(inquiry, dataset, words, on)):
            return steps
    raise _not_found(inquiry, datasets, words, on)


def _as_pair(name: str) -> tuple[str, str] | None:
    """Read a pair of currencies. `AUD_OIS` is spelled like one, but is a curve."""
    with suppress(ValueError):
        return None if name.upper().endswith("OIS") else currency_pair(name)
    return None


def _explain_dated(inquiry: Inquiry, dataset: Dataset, words: list[str], on: date | None) -> Iterator[Step]:
    if not (subject := read_subject(dataset.widened(inquiry.settings.coverage), words[0])):
        return
    rest = " ".join(words[1:])
    rows = [
        row for row in dated_rows(inquiry, dataset, on)[1] if tuple(row[f] for f in dataset.subject_fields) == subject
    ]
    if not dataset.tenors:
        wanted = [row for row in rows if _name(dataset, row).upper() == f"{subject[0]} {rest}".strip().upper()]
    else:
        wanted = [row for row in rows if not rest or row["tenor"] == canonical_tenor(rest)]
        wanted.sort(key=lambda row: length_in_days(row["tenor"]))
    for row in wanted:
        yield from _explain_row(inquiry, dataset, row, on)
    if rows and not wanted and dataset.kind == "curve" and canonical_tenor(rest):
        yield from _explain_between(inquiry, dataset, rows, rest, on)


def _explain_between(
    inquiry: Inquiry, dataset: Dataset, rows: list[Row], tenor: str, on: date | None
) -> Iterator[Step]:
    """Explain a tenor that the curve does not publish, by the points that it is worked out from."""
    curve = rows[0][dataset.series[0]]
    point = curves.rate_at(inquiry, dataset, curve, tenor, on, allow_stale=True)
    yield Step(
        "rate", f"{curve} {point.tenor} {as_text(point.rate)} for {point.rate_date}: {point.source}; {point.convention}"
    )
    for end in curves.grid(inquiry, dataset, curve, on):
        if end.tenor_months in (point.lower_months, point.upper_months):
            if published := [row for row in rows if row["tenor"] == end.tenor]:
                yield from _explain_row(inquiry, dataset, published[0], on)
            else:
                yield from _explain_dated(inquiry, BENCHMARK_RATES, [end.source.split()[-1], end.tenor], end.rate_date)


def _explain_row(inquiry: Inquiry, dataset: Dataset, row: Row, on: date | None) -> Iterator[Step]:
    session, name = inquiry.session, dataset.name
    carried = ", carried forward" * (row.get("quality_flag") == "CARRIED_FORWARD")
    state = "" if on else f", {lineage.freshness(row['stale_after'], inquiry.now)}"
    yield Step(
        "rate",
        f"{name} {lineage.described(dataset, row)} for {row['rate_date']} from {row['provider_id']}{carried}{state}",
    )

    named = {field: row[field] for field in dataset.series}
    sql = query(
        "explain.identity", dataset=name, identity=", ".join(dataset.series_key), is_named=lineage.matching(named)
    )
    (series,) = session.rows(sql, **named)
    sql = query("explain.dated_offers", dataset=name, is_series=lineage.matching(series))
    offers = session.rows(sql, **series, rate_date=row["rate_date"], valid_at=row["valid_at"])
    until, order = row["valid_at"] if on else lineage.END_OF_TIME, inquiry.order()
    for offer in sorted(offers, key=lambda offer: offer["provider_id"] != row["provider_id"]):
        if offer["provider_id"] == row["provider_id"]:
            yield from lineage.trace(session, dataset, "published", row["provider_id"], offer["row_id"], until)
        else:
            rank = order.rank(name, list(named.values()), offer["provider_id"])
            why = f"rank {rank}" if rank else "not in the provider order"
            yield Step("not chosen", f"{lineage.described(dataset, offer)} from {offer['provider_id']} ({why})")
    since, until = row["ingested_at"], inquiry.as_of or lineage.END_OF_TIME
    for change in session.rows(query("explain.next_write_back"), dataset=name, since=since, until=until):
        where = f"{change['target_table']} ({change['target']})"
        yield Step(
            "write-back",
            f"the first after its load was to {where} at {utc(change['written_at'])}, refresh {change['refresh_id']}",
        )


def _name(dataset: Dataset, row: Row) -> str:
    return series_name(dataset, [row[field] for field in dataset.series])


def _not_found(inquiry: Inquiry, datasets: list[Dataset], words: list[str], on: date | None) -> PlatformError:
    cause = f"no rate is served for {' '.join(words)}" + (f" on {on}" if on else "")
    for dataset in datasets:
        for hold in inquiry.session.rows(query("explain.open_holds"), dataset=dataset.name):
            if hold["series"].split()[0] == words[0].upper():
                cause += f"; hold {hold['id']} is open ({hold['reason']})"
                return PlatformError(Code.RATE_NOT_FOUND, cause, "Release or dismiss it: see `brp show holds`.")
    return PlatformError(Code.RATE_NOT_FOUND, cause, _EXAMPLES)


def explain_pair(inquiry: Inquiry, pair: Pair, on: date | None) -> Iterator[Step]:
    session, rate = inquiry.session, spot_rate(inquiry, pair, on, allow_stale=True, smallest=Decimal(0))
    how = f"from {rate.provider_id}{', derived' * rate.is_derived}; valid at {utc(rate.valid_at)}"
    state = f"the rate for {on}" if on else lineage.freshness(rate.stale_after, inquiry.now)
    yield Step("rate", f"{quoted(rate.as_row())} {how}, {state}")
    if rate.provider_id == OVERRIDE:
        (override,) = session.rows(query("holds.override"), id=rate.source_version)
        proposed = f"proposed by {override['proposed_by']} at {utc(override['proposed_at'])}: {override['reason']}"
        yield Step("override", f"{override['id']}, {quoted(override)}, {proposed}")
        yield from lineage.decisions(session, override["id"])
    label = (
        "leg" if rate.row_ids[1:] or rate.provider_id == OVERRIDE else "inverse of" if rate.is_derived else "published"
    )
    until = rate.valid_at if on else lineage.END_OF_TIME
    providers = {row_id: leg["provider_id"] for row_id, leg in fx.quotes_by_id(inquiry, rate.row_ids).items()}
    traced = [
        step
        for row_id in rate.row_ids
        for step in lineage.trace(session, FX_SPOT, label, providers[row_id], row_id, until)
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
    served = (
        [] if on else inquiry.session.rows(query("fx.on_the_board"), base=rate.base_currency, quote=rate.quote_currency)
    )
    for provider_id in filter(None, (row["in_place_of"] for row in served)):
        yield Step("in place of", f"{provider_id}, which is late, frozen or held")
    for offer in (each.as_row() for each in fx.rates_by_provider(inquiry, rate.pair, on)):
        if offer["provider_id"] != rate.provider_id:
            rank = order.rank(FX_SPOT.name, rate.pair, offer["provider_id"])
            why = (f"rank {rank}" if rank else "not in the provider order") + ", derived" * offer["is_derived"]
            yield Step(
                "not chosen", f"{quoted(offer)} from {offer['provider_id']} ({why}), valid at {utc(offer['valid_at'])}"
            )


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
