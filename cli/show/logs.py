"""What the platform has done, and what it has found."""

import json
from typing import Annotated

import typer

from brp.adapters.warehouse.statements import query
from brp.domain.rows import Row
from cli.output import Format, FormatOption, note, print_rows
from cli.reading import reading

Limit = Annotated[int | None, typer.Option(min=1, help="At most this many, newest first. A table stops at 50.")]
_TABLE_LIMIT = 50
_LOGS_FROM_OWN_WAREHOUSE = ("show.runs", "show.rejects", "show.alerts", "show.approvals")
"""These logs come from the user's own warehouse even while the rates shown are the sample's, to explain failures."""


def runs(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Every load, and what became of its rows."""
    brief = ["run_id", "written_at", "provider_id", "data_type", "status", "stored", "unchanged", "skipped"]
    _list("show.runs", limit, style, [*brief, "rejected", "held", "error_code", "loaded_by", "origin"])


def rejects(
    run: Annotated[
        str | None, typer.Option(metavar="RUN_ID", help="Only those that this load was first to find.")
    ] = None,
    limit: Limit = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Rejected rows, each with its reason, its place in the file and its text."""
    _list("show.rejects", limit, style, ["run_id", "error_code", "location", "reason", "raw_row"], run_id=run)


def events(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Events of committed changes. delivered_at is empty until a bus has taken one."""
    brief = ["committed_at", "detail_type", "refresh_id", "rows_written", "destination", "delivered_at"]
    first_seq = 0
    if most := _most(limit, style):
        with reading() as (_, session):
            first_seq = session.value(query("show.first_of_newest_events", count=str(most + 1)))
    _list("show.events", limit, style, brief, first_seq=first_seq)


def alerts(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Alerts. delivered_at is empty until the SNS topic has taken one."""
    _list("show.alerts", limit, style, ["raised_at", "kind", "delivered_at", "message"])


def gaps(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Publication days that a provider's history lacks. Loading a file that covers them fills them."""
    _list("show.gaps", limit, style, [])


def holds(
    everything: Annotated[bool, typer.Option("--all", help="Those that are settled too.")] = False,
    limit: Limit = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Rates that are held until someone releases or dismisses them."""
    brief = ["id", "held_at", "provider_id", "rows_held", "reason", *(["status", "decided_by"] * everything)]
    _list("show.holds", limit, style, brief, everything=everything)


def approvals(
    everything: Annotated[bool, typer.Option("--all", help="Those that are settled too.")] = False,
    limit: Limit = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Releases, retractions, corrections and changes of order that wait for a second person."""
    brief = [
        "id",
        "requested_at",
        "requested_by",
        "kind",
        "summary",
        "reason",
        *(["status", "decided_by"] * everything),
    ]
    _list("show.approvals", limit, style, brief, everything=everything)


def overrides(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Manual rates, whether proposed, in force or over."""
    brief = ["id", "base_currency", "quote_currency", "mid_rate", "expires_at", "status", "proposed_by", "decided_by"]
    _list("show.overrides", limit, style, [*brief, "reason"])


def quality(style: FormatOption = Format.TABLE) -> None:
    """Each dataset's score from the last run of the monitor. One that is not in use has none."""
    _list("show.quality", None, style, [])


def breaks(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Failed checks, rows of a consumer's table that differ from the warehouse, and providers that disagree."""
    _list("show.breaks", limit, style, [])


def _most(limit: int | None, style: Format) -> int | None:
    return limit or (_TABLE_LIMIT if style is Format.TABLE else None)


def _list(name: str, limit: int | None, style: Format, brief: list[str], **values: object) -> None:
    most = _most(limit, style)
    with reading(own_first=name in _LOGS_FROM_OWN_WAREHOUSE) as (_, session):
        columns, rows = session.table(query(name) + (f" LIMIT {most + 1}" if most else ""), **values)
    print_rows([_with_detail(row) for row in rows[:most]], columns, style, brief)
    if not rows:
        note("There are none.")
    if most and not limit and len(rows) > most:
        note(f"These are the newest {most}. --limit, --format csv or --format json gives more.")


def _with_detail(row: Row) -> Row:
    """Unpack the JSON of an outbox row: the whole detail for an event, and only the message for an alert."""
    if "message" in row:
        return row | {"message": json.loads(row["message"])["message"]}
    return row | {"detail": json.loads(row["detail"])} if "detail_type" in row else row
