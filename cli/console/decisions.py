"""The pages on which a person reviews a hold, makes a decision and sees it delivered."""

import re
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

from starlette.responses import Response

from brp.answers import hold_review, lineage, series
from brp.answers.hold_review import Review, review
from brp.answers.inquiry import Inquiry
from brp.bootstrap import Platform
from brp.changes import holds
from brp.changes.decisions import RELEASABLE, Release
from brp.changes.effect import Effect
from brp.changes.ledger import waiting_proposals
from brp.changes.path import Change, Chooser
from brp.core.errors import PlatformError, UsageError
from brp.core.text import Row, as_text
from brp.core.vocabulary import length_in_days
from brp.datasets.catalogue import FX_SPOT
from brp.deciding import approval, dismissal, proposed_change
from brp.delivery import write_back
from brp.delivery.mirror import AnyMirror
from brp.delivery.write_back import describe_write_back
from brp.outbox.messages import describe_emission
from brp.quality import monitoring
from brp.quality.monitoring import reconcile_table
from brp.warehouse.schema import query
from brp.warehouse.session import Session
from cli.changes import stated, submit
from cli.console.charts import Chart, Line, chart, unit_of
from cli.console.visit import Notice, Visit
from cli.deciding import as_override

_MOST_SETTLED = 15
_MOST_TRIED = 5
"""This many proposals show their effect as it would be now. The others show it as it was proposed."""

_MOST_ROWS = 12
_NOT_SHOWN = ("bid_rate", "ask_rate", "is_derived", "ingested_at", "refresh_id", "source_version", "index_change_pct")


def show_decisions(visit: Visit) -> Response:
    with visit.shown.inquiring() as inquiry:
        session = inquiry.session
        every_hold = session.rows(query("show.holds"), everything=True)
        requests, every_override = waiting_proposals(session), session.rows(query("show.overrides"))
    return visit.page(
        "decisions.html",
        holds=[hold for hold in every_hold if hold["status"] == "open"],
        settled=[hold for hold in every_hold if hold["status"] != "open"][:_MOST_SETTLED],
        requests=[each | {"effect": _effect_of(visit, _proposed(visit, each))} for each in requests[:_MOST_TRIED]]
        + requests[_MOST_TRIED:],
        in_force=[row for row in every_override if row["status"] == "approved"],
    )


def decide(visit: Visit) -> Response:
    lines, action = list[str](), visit.text("action")
    try:
        if not visit.text("reason"):
            raise UsageError("a decision needs a reason", "Say why, for the record.")
        outcome = submit(_chosen(visit, action), stated(visit.text("reason")), visit.platform, say=lines.append)
    except PlatformError as error:
        return visit.go_to(way_back(visit), Notice(lines, error, typed=visit.fields))
    back = way_back(visit)
    if outcome.changed and back == "/decisions" and (mirror := monitoring.mirror_of(min(outcome.changed))):
        back = f"/delivery/{mirror.dataset}"
    return visit.go_to(back, Notice(lines))


def way_back(visit: Visit) -> str:
    """Give the console's own page that a form asks to return to."""
    back = visit.text("back")
    return back if re.fullmatch(r"/(hold|delivery)/\w+", back, re.ASCII) else "/decisions"


def _chosen(visit: Visit, action: str) -> Change | Chooser:
    platform, id_ = visit.platform, visit.text("id")
    if action == "override":
        return as_override(visit.text("pair"), visit.text("rate"), visit.text("expires"), platform.now())
    choosers: dict[str, Chooser] = {
        "release": lambda session: Release([id_]),
        "dismiss": dismissal(id_),
        "approve": approval(id_, platform.warehouse.identity(), platform.mirrors),
    }
    if action not in choosers:
        raise UsageError(f"there is no decision called {action}", "Use the buttons on the page.")

    def if_unchanged(session: Session) -> Change:
        """Refuse to decide a hold that has gained rates since its page was shown, as nobody has looked at those."""
        hold = holds.find(session, id_)
        if hold and str(hold["rows_held"]) != visit.text("rows_seen"):
            raise UsageError(
                "more rates have joined this hold since its page was shown", "Look at it again, and then decide."
            )
        return choosers[action](session)

    return if_unchanged


def _proposed(visit: Visit, proposal: Row) -> Chooser:
    return lambda session: proposed_change(session, proposal, visit.platform.mirrors)


def _effect_of(visit: Visit, change: Change | Chooser) -> Effect | None:
    """Try a change, and give its effect. One that cannot be made now has none, and its button says why."""
    with suppress(PlatformError):
        return visit.shown.make(change, is_dry_run=True).effect
    return None


def show_hold(visit: Visit) -> Response:
    with visit.shown.inquiring() as inquiry:
        found = review(inquiry, visit.text("id").lower())
        dataset, value = found.series.dataset, found.suspect[found.series.dataset.values[0]]
        charts = [_history(found), _curve(inquiry, found) if dataset.curve else None]
        data = _bytes_of(inquiry, found.load["run_id"])
    lines = []
    with suppress(PlatformError):  # A file that cannot be shown can still be downloaded.
        lines = hold_review.excerpt(data, found.suspect["location"], value)
    mirror, is_settled = monitoring.mirror_of(dataset.name), found.hold["status"] != "open"
    return visit.page(
        "hold.html",
        review=found,
        effect=_effect_of(visit, Release([found.hold["id"]])) if found.hold["status"] in RELEASABLE else None,
        needs_second_person=visit.platform.settings.needs_second_person,
        hold=found.hold,
        value=value,
        charts=list(filter(None, charts)),
        nearest=_nearest(found, value),
        lines=lines,
        mirror=mirror,
        delivery=comparison(visit.shown, mirror, found) if mirror and is_settled else None,
        may_override=dataset is FX_SPOT,
    )


def original(visit: Visit) -> Response:
    """Give the bytes that a load read, as a download that a browser will not open as a page."""
    with visit.shown.inquiring() as inquiry:
        found = lineage.original(inquiry, visit.text("run_id"))
    suffix = re.search(r"\.(csv|txt|json|xml|xlsx?|zip|gz)$", found.origin.lower())
    headers = {"Content-Disposition": f'attachment; filename="run-{found.run_id}{suffix[0] if suffix else ".dat"}"'}
    return Response(found.data, headers=headers, media_type="application/octet-stream")


def _bytes_of(inquiry: Inquiry, run_id: str) -> bytes:
    with suppress(PlatformError):
        return lineage.original(inquiry, run_id).data
    return b""


def _state(found: Review) -> str:
    return "held" if found.hold["status"] == "open" else str(found.hold["status"])


def _history(found: Review) -> Chart | None:
    dataset, x = found.series.dataset, "valid_at" if found.is_intraday else "rate_date"
    held = [row for row in found.rows if row.items() >= found.series.fields.items()]
    own_first = sorted(found.providers, key=lambda name: name != found.hold["provider_id"])
    lines = [Line.of(name, found.providers[name], x, dataset.values[0]) for name in own_first]
    lines.append(Line.of(f"{_state(found)}, from {found.hold['provider_id']}", held, x, dataset.values[0], "suspect"))
    return chart(found.series.name, unit_of(dataset), lines)


def _curve(inquiry: Inquiry, found: Review) -> Chart | None:
    """Draw the held curve beside the last one that was served before its date."""
    day, value = found.suspect["rate_date"], found.series.dataset.values[0]
    held = sorted((row for row in found.rows if row["rate_date"] == day), key=lambda row: length_in_days(row["tenor"]))
    is_open = found.hold["status"] == "open"
    served = series.curve_up_to(inquiry, found.series, day if is_open else day - timedelta(days=1))
    lines = [Line.of(f"served for {served[0]['rate_date']}", served, "tenor", value)] if served else []
    lines.append(Line.of(f"{_state(found)} for {day}", held, "tenor", value, "suspect"))
    return chart("The whole curve", unit_of(found.series.dataset), lines)


def _nearest(found: Review, held: Decimal) -> list[Row]:
    """Give each provider's accepted rate that is nearest in time to the suspect, and how far the suspect is from it."""
    dataset, rows = found.series.dataset, []
    for rates in found.providers.values():
        row = min(rates, key=lambda each: abs(each["valid_at"] - found.suspect["valid_at"]))
        value = row[dataset.values[0]]
        move = dataset.limit.in_words(dataset.limit.move(held, value))
        gap = f"{held - value:+,.2f} points" if dataset.kind == "forward" else move
        rows.append(row | {"value": value, "gap": gap})
    return rows


def show_delivery(visit: Visit) -> Response:
    mirror = _mirror(visit)
    return visit.page("delivery.html", delivery=comparison(visit.shown, mirror))


def deliver(visit: Visit) -> Response:
    import expectations  # Slow to import.

    platform, mirror = visit.platform, _mirror(visit)
    try:
        platform.require(mirror=mirror)
        written, emission = write_back.deliver(platform.route(mirror), expectations.check_view)
    except PlatformError as error:
        return visit.go_to(way_back(visit), Notice(failure=error))
    lines = [*describe_write_back(written, has_bus=bool(emission.destination)), *describe_emission(emission)]
    return visit.go_to(way_back(visit), Notice(lines))


def comparison(platform: Platform, mirror: AnyMirror, review: Review | None = None) -> Row:
    """Compare a table with the warehouse, and pick the rows to show: those that a hold bears on, or the main pairs."""
    dates = None
    if review and mirror.dated_by:
        dates = frozenset(
            as_text(row[mirror.names_in_view.get(mirror.dated_by, mirror.dated_by)]) for row in review.rows
        )
    with platform.warehouse.reading() as session:
        expected = monitoring.read_expected(session, mirror, dates)
    found = reconcile_table(platform.route, expected)
    stale = []
    if mirror.dated_by:
        wanted = {name: review.suspect[name] for name in mirror.key if name in review.suspect} if review else {}
        rows = [row for row in found.target_rows.values() if review and row.items() >= wanted.items()]
    else:
        pairs = dict.fromkeys([*([review.series.pair] if review else []), *platform.settings.required_pairs])
        rows = [found.target_rows[pair] for pair in pairs if pair in found.target_rows]
        stale = [
            "/".join(rate.pair) for rate in expected.rows if rate.pair in pairs and not rate.is_fresh(platform.now())
        ]
    columns = [name for name in mirror.columns if name not in _NOT_SHOWN]
    return {
        "reconciliation": found,
        "rows": rows[-_MOST_ROWS:],
        "columns": columns,
        "stale": stale,
        "is_of_some_dates": dates is not None,
        "most": _MOST_ROWS,
    }


def _mirror(visit: Visit) -> AnyMirror:
    if not (mirror := monitoring.mirror_of(visit.text("dataset"))):
        raise UsageError(f"no built-in write-back delivers {visit.text('dataset')}", "Choose one on the Feeds page.")
    return mirror
