"""The page on which a person looks into one hold."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

from starlette.responses import Response

from brp.answers import hold_review, lineage, series
from brp.answers.hold_review import Review, review
from brp.answers.inquiry import Inquiry
from brp.changes.decisions import RELEASABLE
from brp.core.errors import PlatformError
from brp.core.text import Row
from brp.core.vocabulary import length_in_days
from brp.datasets.catalogue import FX_SPOT
from brp.quality import monitoring
from cli.console.charts import Chart, Line, chart, unit_of
from cli.console.delivery import comparison
from cli.console.visit import Visit


def show_hold(visit: Visit) -> Response:
    with visit.shown.inquiring() as inquiry:
        found = review(inquiry, visit.text("id").lower())
        dataset, value = found.series.dataset, found.suspect[found.series.dataset.values[0]]
        charts = [_history(found), _curve(inquiry, found) if dataset.curve else None]
        data = _bytes_of(inquiry, found.load["run_id"])
    lines = []
    with suppress(PlatformError):  # A file that cannot be shown can still be downloaded.
        lines = hold_review.excerpt(data, found.suspect["location"], value)
    mirror, is_settled = monitoring.mirror_of(dataset.name), found.hold.status != "open"
    return visit.page(
        "hold.html",
        review=found,
        hold=found.hold,
        is_releasable=found.hold.status in RELEASABLE,
        charts=list(filter(None, charts)),
        nearest=_nearest(found, value),
        lines=lines,
        delivery=comparison(visit, mirror, found) if mirror and is_settled else None,
        may_override=dataset is FX_SPOT,
    )


def _bytes_of(inquiry: Inquiry, run_id: str) -> bytes:
    with suppress(PlatformError):
        return lineage.original(inquiry, run_id).data
    return b""


def _state(found: Review) -> str:
    return "held" if found.hold.status == "open" else str(found.hold.status)


def _history(found: Review) -> Chart | None:
    dataset, x = found.series.dataset, "valid_at" if found.is_intraday else "rate_date"
    held = [row for row in found.rows if row.items() >= found.series.fields.items()]
    own_first = sorted(found.providers, key=lambda name: name != found.hold.provider_id)
    lines = [Line.of(name, found.providers[name], x, dataset.values[0]) for name in own_first]
    lines.append(Line.of(f"{_state(found)}, from {found.hold.provider_id}", held, x, dataset.values[0], "suspect"))
    return chart(found.series.name, unit_of(dataset), lines)


def _curve(inquiry: Inquiry, found: Review) -> Chart | None:
    """Draw the held curve beside the last one that was served before its date."""
    day, value = found.suspect["rate_date"], found.series.dataset.values[0]
    held = sorted((row for row in found.rows if row["rate_date"] == day), key=lambda row: length_in_days(row["tenor"]))
    is_open = found.hold.status == "open"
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
