"""`brp explain`: where a rate came from and where it went."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from brp.adapters.masking import shown
from brp.adapters.warehouse.provider_order import read_order
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row, as_text, quoted
from cli.options import required_pair
from cli.output import Format, FormatOption, print_rows
from cli.reading import reading

Step = tuple[str, str]


def explain(
    pair: Annotated[str, typer.Argument(metavar="BASE/QUOTE", help="A pair that is served, such as NZD/USD.")],
    style: FormatOption = Format.TABLE,
) -> None:
    """Trace the current rate to its files and lines, its versions, checks and holds, and its write-back and event."""
    which = dict(zip(("base", "quote"), required_pair(pair), strict=True))
    with reading() as (platform, session):
        served = next(iter(session.rows(query("holds.served_rate"), **which)), None)
        if not served:
            raise PlatformError(Code.RATE_NOT_FOUND, f"no rate is served for {'/'.join(which.values())}")
        steps = [_rate(served, platform.now()), *_sources(session, served, which), *_delivery(session, served)]
    if style is Format.TABLE:
        print(*(f"{step:<11} {shown(detail)}" for step, detail in steps), sep="\n")
    else:
        print_rows([{"step": step, "detail": detail} for step, detail in steps], ["step", "detail"], style)


def _rate(rate: Row, now: datetime) -> Step:
    state = "STALE since" if rate["stale_after"] < now else "fresh until"
    how = f"from {rate['provider_id']}{', derived' * rate['is_derived']}"
    return "rate", f"{quoted(rate)} {how}; valid at {_time(rate['valid_at'])}, {state} {_time(rate['stale_after'])}"


def _sources(session: Session, served: Row, which: dict[str, str]) -> Iterator[Step]:
    """Trace the served rate to its override or its published rates, and list the offers that were not chosen."""
    if served["provider_id"] == "override":
        (override,) = session.rows(query("holds.override"), id=served["source_version"])
        proposed = f"proposed by {override['proposed_by']} at {_time(override['proposed_at'])}: {override['reason']}"
        yield "override", f"{override['id']}, {quoted(override)}, {proposed}"
        yield from _decisions(session, override["id"])
    for offer in session.rows(query("explain.offers"), **which):
        if offer["provider_id"] == served["provider_id"]:
            legs = [offer[name] for name in ("first_row_id", "second_row_id") if offer[name] is not None]
            for row_id in legs:
                label = "leg" if legs[1:] else "inverse of" if offer["is_derived"] else "published"
                yield from _leg(session, label, offer["provider_id"], row_id)
        else:
            rank = read_order(session).rank("fx_spot", list(which.values()), offer["provider_id"])
            why = f"rank {rank}" if rank else "not in the provider order"
            yield (
                "not chosen",
                f"{quoted(offer)} from {offer['provider_id']} ({why}), valid at {_time(offer['valid_at'])}",
            )


def _leg(session: Session, label: str, provider_id: str, row_id: int) -> Iterator[Step]:
    """Trace one published rate to its file, versions, checks and holds."""
    versions = session.rows(query("explain.versions"), row_id=row_id, provider_id=provider_id)
    leg = next(version for version in versions if not version["retracted_by"])
    yield label, f"{quoted(leg)}, valid at {_time(leg['valid_at'])}"
    yield "  source", f"{leg['origin']}, {leg['location']}; SHA-256 {leg['source_version']}"
    if leg["loaded_by"]:
        yield "  loaded by", ": ".join(filter(None, [leg["loaded_by"], leg["loaded_because"]]))
    for version in versions:
        fate = "current" if version is leg else "replaced"
        fate = (
            f"retracted by {version['retracted_by']}: {version['retracted_because']}"
            if version["retracted_by"]
            else fate
        )
        yield (
            "  version",
            f"{as_text(version['mid_rate'])}, run {version['run_id']} at {_time(version['written_at'])}, {fate}",
        )
    yield "  checks", f"passed: {leg['checks']}"
    series = f"{leg['base_currency']}/{leg['quote_currency']}"
    for hold in session.rows(query("explain.holds"), provider_id=provider_id, series=series, since=leg["valid_at"]):
        yield "  hold", f"{hold['id']}, {hold['status']}: {hold['reason']}"
        yield from _decisions(session, hold["id"])


def _decisions(session: Session, id_: str) -> Iterator[Step]:
    for row in session.rows(query("explain.decisions"), id=id_):
        yield "  decision", f"{row['decision']} by {row['decided_by']} at {_time(row['written_at'])}: {row['reason']}"


def _delivery(session: Session, served: Row) -> Iterator[Step]:
    """Say whether the served rate has been written back, and what became of its event."""
    pair = {name: served[name] for name in ("base_currency", "quote_currency")}
    events = session.rows(query("explain.last_event"), pair=json.dumps(pair).strip("{}"))
    updates = [each for event in events for each in json.loads(event["detail"])["pairs_updated"]]
    written = next((each["mid_rate"] for each in updates if each.items() >= pair.items()), None)
    if written != as_text(served["mid_rate"]):
        yield "write-back", f"this rate has not been written{f'; the last that was is {written}' if written else ''}"
        return
    event = events[0]
    yield (
        "write-back",
        f"{event['target_table']} ({event['target']}) at {_time(event['committed_at'])}, refresh {event['refresh_id']}",
    )
    fate = f"waiting for {event['destination']}" if event["destination"] else "in the outbox, since no bus was set"
    fate = f"delivered to {event['destination']} at {_time(event['delivered_at'])}" if event["delivered_at"] else fate
    yield "event", f"market_rates_updated {json.loads(event['detail'])['event_id']}, {fate}"


def _time(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}Z"
