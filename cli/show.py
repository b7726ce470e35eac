"""`brp show`: the rates of each dataset, and what the platform has done and found."""

import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import date, datetime
from typing import Annotated

import typer

from brp.answers import curves, periods
from brp.answers.fx import all_rates, spot_rate
from brp.answers.inquiry import Inquiry, dated_rows
from brp.answers.periods import PeriodRates, closes_in_force, period_notes, rates_as_closed, read_period
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row
from brp.core.validation import required_pair
from brp.core.vocabulary import EARLIEST, LATEST, Pair, length_in_days
from brp.datasets.catalogue import DATASETS, read_subject
from brp.datasets.dataset import Dataset
from brp.sample import is_sample
from brp.warehouse.schema import query
from cli.options import (
    AllowStale,
    AsOf,
    From,
    On,
    PairArgument,
    Provider,
    To,
    asking,
    day,
    parse_pair,
    platform_to_read,
    reading,
)
from cli.output import Format, FormatOption, group, note, print_rows

_FX = ["base_currency", "quote_currency", "mid_rate", "bid_rate", "ask_rate", "valid_at", "stale_after", "is_derived"]
_FX += ["provider_id", "source_version", "ingested_at"]
_PERIOD = ["period", "base_currency", "quote_currency", "average_rate", "end_rate", "end_date", "days", "provider_id"]
_RESTATED = ["restated_average_rate", "restated_end_rate", "restated_provider_id"]

History = Annotated[bool, typer.Option("--history", help="Every date, not only the newest.")]
_DETAIL = {"next_date", "valid_at", "source_version", "ingested_at", "tenor_months", "pip_size"}
_DETAIL |= {"is_interpolated", "lower_months", "upper_months"}

Limit = Annotated[int | None, typer.Option(min=1, help="At most this many, newest first. A table stops at 50.")]
_TABLE_LIMIT = 50
_LOGS_FROM_OWN_WAREHOUSE = ("show.runs", "show.rejects", "show.alerts", "show.approvals", "show.changes")
"""These logs come from the user's own warehouse even while the rates shown are the sample's, to explain failures."""


def fx(
    pair: PairArgument = None,
    on: On = None,
    first: From = None,
    last: To = None,
    period: Annotated[
        str | None, typer.Option(help="The average and end rates of 2026-03, 2026-Q1, 2026 or FY2026.")
    ] = None,
    days: Annotated[
        bool, typer.Option("--days", help="With a pair and --period, the days behind its figures.")
    ] = False,
    provider: Provider = None,
    allow_stale: AllowStale = False,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """FX spot rates, in quote units for one base unit. Any cross of a named pair is worked out."""
    if sum(map(bool, (on, first or last, period is not None))) > 1:
        raise UsageError("--on, --period and --from with --to exclude each other")
    wanted = parse_pair(pair)
    platform = platform_to_read()
    allow_stale |= is_sample(platform)  # It is old from the start, and is there to be looked at.
    with platform.inquiring(as_of) as inquiry:
        asked = None if period is None else read_period(period, inquiry.settings.financial_year_end)
        if days:
            if not (asked and wanted):
                raise UsageError("--days needs a pair and --period")
            columns, rows = periods.days_behind(inquiry, asked, wanted, provider)
            print_rows(rows, columns, style, [name for name in columns if name not in ("valid_at", "stale_after")])
        elif asked:
            print_periods(periods.period_rates(inquiry, asked, wanted, provider), style)
        elif first or last:
            _print_range(inquiry, wanted, day(first), day(last), provider, style)
        else:
            _print_rates(inquiry, wanted, day(on), provider, allow_stale, style)


def print_periods(found: list[PeriodRates], style: Format, with_notes: bool = True) -> None:
    brief = [*_PERIOD, "is_complete", *(_RESTATED if any(each.is_restated for each in found) else [])]
    print_rows(list(map(asdict, found)), list(PeriodRates.__dataclass_fields__), style, brief)
    for line in period_notes(found) if with_notes else ():
        note(line)


def _print_rates(
    inquiry: Inquiry, pair: Pair | None, on: date | None, provider: str | None, allow_stale: bool, style: Format
) -> None:
    if pair:
        rate = spot_rate(inquiry, pair, on, provider, allow_stale)
        rates = [rate.as_row() | ({} if on else {"is_stale": rate.stale_after < inquiry.now})]
    else:
        rates = all_rates(inquiry, on, provider)
    if on and not rates:
        raise PlatformError(
            Code.RATE_NOT_FOUND, f"no provider that is served has rates for {on}", "See `brp show gaps`."
        )
    columns = [*_FX, "rate_date" if on else "is_stale"]
    empty = {side for side in ("bid_rate", "ask_rate") if not any(rate[side] for rate in rates)}
    brief = [name for name in columns if name not in {"source_version", "ingested_at", *empty}]
    print_rows([{name: rate[name] for name in columns} for rate in rates], columns, style, brief)
    if not rates:
        note("No rates were known then." if inquiry.as_of else "No rates yet. Load some with `brp ingest ecb`.")


def _print_range(
    inquiry: Inquiry, pair: Pair | None, first: date | None, last: date | None, provider: str | None, style: Format
) -> None:
    sql, values = periods.daily_query(inquiry, pair, first, last, provider)
    columns, rows = inquiry.session.table(sql, **values)
    if not rows:
        raise periods.nothing_between(
            inquiry, pair, f"{first or 'the start'} to {last or 'now'}", first, last, provider
        )
    print_rows(rows, columns, style, [name for name in columns if name not in ("valid_at", "stale_after")])
    if pair and len(providers := sorted({row["provider_id"] for row in rows})) > 1:
        note(f"These rates come from {' and '.join(providers)}. --provider keeps to one.")


def command_for(dataset: Dataset) -> Callable[..., None]:
    """Make the command that shows a dataset."""
    metavar = "[BASE/QUOTE]" if dataset.is_of_pairs else f"[{dataset.series[0].upper()}]"
    choices = ", ".join(dict.fromkeys((dataset.names or {}).values()))
    named = typer.Argument(metavar=metavar, help=choices or "Only this one.")

    def show(
        subject: Annotated[str | None, named] = None,
        on: On = None,
        history: History = False,
        as_of: AsOf = None,
        style: FormatOption = Format.TABLE,
    ) -> None:
        if on and history:
            raise UsageError("--on and --history exclude each other")
        _show(dataset, subject, day(on), history, as_of, style)

    def show_curves(
        subject: Annotated[str | None, named] = None,
        tenor: Annotated[
            str | None, typer.Option(help="The rate at any number of months or days, such as 30M or 900D.")
        ] = None,
        on: On = None,
        history: History = False,
        allow_stale: AllowStale = False,
        as_of: AsOf = None,
        style: FormatOption = Format.TABLE,
    ) -> None:
        if tenor is None:
            show(subject, on, history, as_of, style)
        elif history or not subject:
            raise UsageError("--tenor is for one curve on one date", f"For example: brp show swaps NZ --tenor {tenor}")
        else:
            with asking(as_of) as inquiry:
                point = curves.rate_at(inquiry, dataset, subject, tenor, day(on), allow_stale)
            row = {dataset.series[0] if name == "curve" else name: value for name, value in asdict(point).items()}
            print_rows([row], list(row), style, [name for name in row if name not in _DETAIL])

    command: Callable[..., None] = show_curves if dataset.kind == "curve" else show
    command.__name__, command.__doc__ = dataset.command, dataset.summary
    return command


def _wanted(dataset: Dataset, text: str | None) -> dict[str, str]:
    if not text:
        return {}
    subject = required_pair(text) if dataset.is_of_pairs else read_subject(dataset, text) or (text,)
    return dict(zip(dataset.subject_fields, subject, strict=True))


def _show(
    dataset: Dataset, subject: str | None, on: date | None, history: bool, as_of: datetime | None, style: Format
) -> None:
    with asking(as_of) as inquiry:
        wanted = _wanted(dataset.widened(inquiry.settings.coverage), subject)
        columns, rows = dated_rows(inquiry, dataset, on, history)
    rows = [row for row in rows if row.items() >= wanted.items()]
    if dataset.curve:
        by_date = ("rate_date",) if history else ()
        rows.sort(key=lambda row: ([row[f] for f in (*by_date, *dataset.curve)], length_in_days(row["tenor"])))
    if not (on or history):
        columns, rows = [*columns, "is_stale"], [row | {"is_stale": row["stale_after"] < inquiry.now} for row in rows]
    print_rows(rows, columns, style, [name for name in columns if name not in _DETAIL])
    if not rows:
        note("No such rate from a provider that is served. `brp show runs` lists what has been loaded.")


def runs(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Every load, who ran it, and what became of its rows. An unchanged download is listed once a day."""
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
    """Alerts for operators. delivered_at is empty until every destination has taken one."""
    _list("show.alerts", limit, style, ["raised_at", "kind", "delivered_at", "waiting_for", "message"])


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
    """The changes that wait for a second person, apart from overrides."""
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


def changes(first: From = None, last: To = None, limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Everything that people have changed or proposed, with who proposed and who approved each."""
    brief = ["id", "kind", "status", "proposed_by", "decided_by", "proposed_at", "summary"]
    _list("show.changes", limit, style, brief, first_day=day(first) or EARLIEST, last_day=day(last) or LATEST)


def overrides(limit: Limit = None, style: FormatOption = Format.TABLE) -> None:
    """Manual rates, whether proposed, in force or over."""
    brief = ["id", "base_currency", "quote_currency", "mid_rate", "expires_at", "status", "proposed_by", "decided_by"]
    _list("show.overrides", limit, style, [*brief, "reason"])


def providers(first: From = None, last: To = None, style: FormatOption = Format.TABLE) -> None:
    """Each provider's timeliness, outages, rejects, holds and share of what was served. By default, over 30 days."""
    from brp.quality.providers import COLUMNS, read_days, scorecards  # It imports Polars.

    with asking(None) as inquiry:
        days = read_days(inquiry.now, day(first), day(last))
        rows = list(map(asdict, scorecards(inquiry, *days)))
    print_rows(rows, COLUMNS, style)
    note("These figures are for {} to {}.".format(*days) if rows else "No provider had loaded anything by then.")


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


_CLOSES = ["period", "first_day", "last_day", "closed_by", "closed_at", "reason", "pairs", "restated"]


def closes(as_of: AsOf = None, style: FormatOption = Format.TABLE) -> None:
    """Each closed period, who closed it, and how many of its pairs have been restated since."""
    rows = []
    with asking(as_of) as inquiry:
        for period, row in closes_in_force(inquiry.session).items():
            rates = [each for each in rates_as_closed(inquiry.session, period) if each.closed_at]
            row |= {"closed_at": row["written_at"], "pairs": len(rates), "restated": sum(r.is_restated for r in rates)}
            rows.append({name: row[name] for name in _CLOSES})
    print_rows(rows, _CLOSES, style)
    if not rows:
        note("No period has been closed.")


def restatements(as_of: AsOf = None, style: FormatOption = Format.TABLE) -> None:
    """Each closed figure that the rates no longer give, beside what they give now."""
    with asking(as_of) as inquiry:
        periods = closes_in_force(inquiry.session)
        found = [each for period in periods for each in rates_as_closed(inquiry.session, period) if each.is_restated]
    print_periods(found, style, with_notes=False)
    if not found:
        note("There are none.")


show = group(
    "Show rates, and what the platform has done.",
    fx,
    *(command_for(dataset) for dataset in DATASETS.values() if dataset.period != "instant"),
    *(closes, restatements, runs, rejects, events, alerts, gaps, holds, changes, approvals, overrides, quality, breaks),
    providers,
)
