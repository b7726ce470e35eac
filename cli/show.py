"""`brp show`: rates, and what the platform has done."""

import json
from datetime import date
from typing import Annotated

import typer

from blocks.settings import read_settings
from blocks.warehouse.as_known import as_known
from blocks.warehouse.statements import query
from cli import show_dated
from cli.options import AsOf, On, PairArgument, parse_pair
from cli.output import Format, FormatOption, note, print_rows
from cli.reading import reading
from domain.delivery.fx_rates import is_fresh
from domain.fx.crosses import Pair
from domain.fx.dated import rates_from
from domain.rows import Row

app = typer.Typer(help="Show rates, and what the platform has done.", no_args_is_help=True)

Limit = Annotated[int | None, typer.Option(min=1, help="At most this many, newest first. A table stops at 50.")]
_TABLE_LIMIT = 50
_FX = ["base_currency", "quote_currency", "mid_rate", "bid_rate", "ask_rate", "valid_at", "stale_after", "is_derived"]
_FX += ["provider_id", "source_version", "ingested_at"]


@app.command()
def fx(pair: PairArgument = None, on: On = None, as_of: AsOf = None, style: FormatOption = Format.TABLE) -> None:
    """Current FX spot rates, in quote units for one base unit. With --on, any cross is worked out."""
    wanted = parse_pair(pair)
    with reading(as_it_stands=as_of) as session:
        if on:
            rates = rates_from(session.rows(as_known(session, query("fx.quotes_on"), as_of), day=on.date()), wanted)
        else:
            now, rates = (
                as_of or read_settings().clock(),
                session.rows(as_known(session, query("mirrors.fx_spot"), as_of)),
            )
            rates = [rate | {"is_stale": not is_fresh(rate, now)} for rate in rates]
            rates = [rate for rate in rates if wanted in (None, (rate["base_currency"], rate["quote_currency"]))]
    columns = _FX if on else [*_FX, "is_stale"]
    empty = {side for side in ("bid_rate", "ask_rate") if not any(rate[side] for rate in rates)}
    print_rows(rates, columns, style, [c for c in columns if c not in {"source_version", "ingested_at", *empty}])
    if not rates:
        note("No such rate was known then." if as_of else _why_no_rate(wanted, on.date() if on else None))


for name, command in show_dated.COMMANDS.items():
    app.command(name)(command)


@app.command()
def runs(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Every load, and what became of its rows."""
    brief = ["run_id", "written_at", "provider_id", "data_type", "status", "stored", "unchanged", "skipped"]
    _list("show.runs", limit, style, [*brief, "rejected", "held", "error_code", "origin"])


@app.command()
def rejects(
    run: Annotated[
        str | None, typer.Option(metavar="RUN_ID", help="Only those that this load was first to find.")
    ] = None,
    limit: Limit = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Rejected rows, each with its reason, its place in the file and its text."""
    _list("show.rejects", limit, style, ["run_id", "error_code", "location", "reason", "raw_row"], run_id=run)


@app.command()
def events(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Events of committed changes. delivered_at is empty until a bus has taken one."""
    brief = ["committed_at", "detail_type", "refresh_id", "rows_written", "destination", "delivered_at"]
    _list("show.events", limit, style, brief)


@app.command()
def alerts(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Alerts. delivered_at is empty until the SNS topic has taken one."""
    _list("show.alerts", limit, style, ["raised_at", "kind", "delivered_at", "message"])


@app.command()
def gaps(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Publication days that a provider's history lacks. Loading a file that covers them fills them."""
    _list("show.gaps", limit, style, [])


@app.command()
def holds(
    everything: Annotated[bool, typer.Option("--all", help="Those that are settled too.")] = False,
    limit: Limit = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Rates that are held until someone releases or dismisses them."""
    brief = ["id", "held_at", "provider_id", "rows_held", "reason", *(["status", "decided_by"] * everything)]
    _list("show.holds", limit, style, brief, everything=everything)


@app.command()
def overrides(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Manual rates, whether proposed, in force or over."""
    brief = ["id", "base_currency", "quote_currency", "mid_rate", "expires_at", "status", "proposed_by", "decided_by"]
    _list("show.overrides", limit, style, [*brief, "reason"])


@app.command()
def quality(style: FormatOption = Format.TABLE) -> None:
    """Each dataset's score from the last run of the monitor. One that is not in use has none."""
    _list("show.quality", None, style, [])


@app.command()
def breaks(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Failed checks, rows of a consumer's table that differ from the warehouse, and providers that disagree."""
    _list("show.breaks", limit, style, [])


def _list(name: str, limit: int | None, style: Format, brief: list[str], **values: object) -> None:
    most = limit or (_TABLE_LIMIT if style is Format.TABLE else None)
    with reading() as session:
        columns, rows = session.table(query(name) + (f" LIMIT {most + 1}" if most else ""), **values)
    print_rows([_with_detail(row) for row in rows[:most]], columns, style, brief)
    if not rows:
        note("There are none.")
    if most and not limit and len(rows) > most:
        note(f"These are the newest {most}. --limit, --format csv or --format json gives more.")


def _with_detail(row: Row) -> Row:
    """The outbox keeps JSON: an event shows all of it, an alert its message."""
    if "message" in row:
        return row | {"message": json.loads(row["message"])["message"]}
    return row | {"detail": json.loads(row["detail"])} if "detail_type" in row else row


def _why_no_rate(pair: Pair | None, day: date | None) -> str:
    if not (pair or day):
        return "No rates yet. Load some with `brp ingest ecb`."
    what = f"No rate{' for ' + '/'.join(pair) if pair else ''}{f' on {day}' if day else ''}."
    if pair and not day:
        return (
            f"{what} Published pairs and those with NZD or AUD are kept, from 0.001 up; --on works out other crosses."
        )
    return (
        f"{what} No provider that is served has that day, or the rate is held (`brp show holds --all`) or below 0.001."
    )
