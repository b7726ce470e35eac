"""Shows whether a consumer's table agrees with the warehouse and what last changed in it, and runs its write-back."""

from dataclasses import replace

from starlette.responses import Response

from brp.answers.hold_review import Review
from brp.core.errors import Code, PlatformError
from brp.core.text import Row, as_text
from brp.delivery import journal
from brp.delivery.declared import DeclaredMirror
from brp.delivery.fx_rates import FX_RATES
from brp.delivery.mirror import MOST_EVIDENCE, AnyMirror
from brp.quality import monitoring
from cli.changes import deliver_now
from cli.console.people import Notice
from cli.console.visit import Visit

_NEWEST_CHANGES = 5
_NOT_SHOWN = ("bid_rate", "ask_rate", "is_derived", "ingested_at", "refresh_id", "source_version", "index_change_pct")


def show_delivery(visit: Visit) -> Response:
    return visit.page("delivery.html", delivery=comparison(visit, _mirror(visit)))


def deliver(visit: Visit) -> Response:
    mirror = _mirror(visit)
    back = visit.way_back(f"/delivery/{mirror.name}")
    try:
        return visit.go_to(back, Notice(deliver_now(visit.platform, mirror)))
    except PlatformError as error:
        return visit.go_to(back, Notice(failure=_as_shown(visit, mirror, error)))


def reveal(visit: Visit) -> Response:
    visit.person.sees_own_tables = True
    return visit.go_to(visit.way_back(), Notice())


def comparison(visit: Visit, mirror: AnyMirror, review: Review | None = None) -> Row:
    """Compare a table with the warehouse, and list the rows that last changed. A hold's dates and series come first."""
    platform, dates = visit.shown, None
    if review and mirror.dated_by:
        dated_by = mirror.names_in_view.get(mirror.dated_by, mirror.dated_by)
        dates = frozenset(as_text(row[dated_by]) for row in review.rows)
    try:
        with platform.warehouse.reading() as session:
            expected = monitoring.read_expected(session, mirror, dates)
            changes = journal.newest_changes(session, mirror, _NEWEST_CHANGES)
    except PlatformError as error:
        raise _as_shown(visit, mirror, error) from None
    found = monitoring.reconcile_table(platform.route, expected)
    found = replace(found, failure=found.failure and _as_shown(visit, mirror, found.failure))
    pairs, stale = list(platform.settings.required_pairs), []
    if mirror is FX_RATES:
        pairs = [review.series.pair, *pairs] if review else pairs
        stale = [
            "/".join(rate.pair) for rate in expected.rows if rate.pair in pairs and not rate.is_fresh(platform.now())
        ]

    def importance(row: Row) -> int:
        pair = row.get("base_currency"), row.get("quote_currency")
        return pairs.index(pair) if pair in pairs else len(pairs)

    columns = [name for name in mirror.columns if isinstance(mirror, DeclaredMirror) or name not in _NOT_SHOWN]
    rows = [
        dict.fromkeys(columns) | row | {"when": change["committed_at"], "change": what}
        for change in changes
        for part, what in (("upserts", "written"), ("removals", "removed"))
        for row in sorted(change[part], key=importance)
    ]
    return {
        "reconciliation": found,
        "changed": rows,
        "cut": [change for change in changes if change["row_count"] > len(change["upserts"]) >= MOST_EVIDENCE],
        "columns": ["when", "change", *columns],
        "stale": stale,
        "is_of_some_dates": dates is not None,
        "is_hidden": _is_hidden(visit, mirror),
    }


def _is_hidden(visit: Visit, mirror: AnyMirror) -> bool:
    return isinstance(mirror, DeclaredMirror) and not visit.person.sees_own_tables


def _as_shown(visit: Visit, mirror: AnyMirror, error: PlatformError) -> PlatformError:
    """Leave out an error's cause if the table is hidden, since a cause may quote a row."""
    cause = f"the write-back to {mirror.table} has a fault, whose cause may quote its rows"
    return PlatformError(error.code, cause) if _is_hidden(visit, mirror) else error


def _mirror(visit: Visit) -> AnyMirror:
    name = visit.text("name")
    if not (mirror := visit.platform.mirrors.get(name) or monitoring.mirror_of(name)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no write-back called {name}", "Choose one on the Feeds page.")
    return mirror
