"""Whether a consumer's table has what is served, and a button that carries it there."""

from starlette.responses import Response

from brp.adapters.platform import Platform
from brp.domain.delivery.mirror import AnyMirror
from brp.domain.errors import PlatformError, UsageError
from brp.domain.rows import Row, as_text
from brp.services import arrival
from brp.services.answers.hold_review import Review
from brp.terminal import wording
from cli.console.pages.decisions import way_back
from cli.console.visit import Notice, Visit

_MOST_ROWS = 12
_NOT_SHOWN = ("bid_rate", "ask_rate", "is_derived", "ingested_at", "refresh_id", "source_version", "index_change_pct")


def show(visit: Visit) -> Response:
    mirror = _mirror(visit)
    return visit.page("delivery.html", delivery=comparison(visit.shown, mirror))


def deliver(visit: Visit) -> Response:
    import expectations  # Slow to import.

    platform, mirror = visit.console.platform, _mirror(visit)
    try:
        written, emission = arrival.deliver(platform, mirror, expectations.check_view)
    except PlatformError as error:
        return visit.go_to(way_back(visit), Notice(failure=error))
    lines = [*wording.write_back(written, has_bus=bool(emission.destination)), *wording.emission(emission)]
    return visit.go_to(way_back(visit), Notice(lines))


def comparison(platform: Platform, mirror: AnyMirror, review: Review | None = None) -> Row:
    """Compare a table with the warehouse, and pick the rows to show: those that a hold bears on, or the main pairs."""
    dates = None
    if review and mirror.dated_by:
        dates = frozenset(
            as_text(row[mirror.names_in_view.get(mirror.dated_by, mirror.dated_by)]) for row in review.rows
        )
    with platform.warehouse.reading() as session:
        expected = arrival.expected(session, mirror, dates)
    found = arrival.compare(platform, expected)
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
        "arrival": found,
        "rows": rows[-_MOST_ROWS:],
        "columns": columns,
        "stale": stale,
        "is_of_some_dates": dates is not None,
        "most": _MOST_ROWS,
    }


def _mirror(visit: Visit) -> AnyMirror:
    if not (mirror := arrival.mirror_of(visit.text("dataset"))):
        raise UsageError(f"no built-in write-back delivers {visit.text('dataset')}", "Choose one on the Feeds page.")
    return mirror
