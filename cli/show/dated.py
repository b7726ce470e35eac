"""The datasets that have one value a day or a quarter."""

from calendar import monthrange
from collections.abc import Mapping
from datetime import date, datetime
from typing import Annotated, NamedTuple

import typer

from blocks.settings import read_settings
from blocks.warehouse.as_known import as_known
from blocks.warehouse.statements import query
from cli.options import AsOf, On, PairArgument, parse_pair
from cli.output import Format, FormatOption, note, print_rows
from cli.reading import reading
from domain.errors import UsageError

History = Annotated[bool, typer.Option("--history", help="Every date, not only the newest.")]
Jurisdiction = Annotated[str | None, typer.Argument(help="NZ or AU.")]
_DETAIL = {"next_date", "valid_at", "source_version", "ingested_at", "tenor_months", "pip_size"}
_FORWARD_ORDER = "POSITION(tenor IN 'ON TN 1W 1M 3M 6M 1Y')"


class When(NamedTuple):
    on: datetime | None
    history: bool
    as_of: datetime | None


def forwards(
    pair: PairArgument = None,
    on: On = None,
    history: History = False,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """FX forward points, in pips, and their outrights. By default each pair's newest curve."""
    wanted = dict(zip(("base_currency", "quote_currency"), parse_pair(pair) or (None, None), strict=True))
    _show("v_fx_forward_curve", wanted, _FORWARD_ORDER, When(on, history, as_of), style)


def swaps(
    jurisdiction: Jurisdiction = None,
    on: On = None,
    history: History = False,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Swap curves, in per cent. By default each jurisdiction's newest."""
    _show("v_swap_curve", {"jurisdiction": jurisdiction}, "tenor_months", When(on, history, as_of), style)


def ois(
    curve: Annotated[str | None, typer.Argument(help="One curve, such as AUD_OIS.")] = None,
    on: On = None,
    history: History = False,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """OIS curves, in per cent. By default each curve's newest."""
    _show("v_ois_curve", {"curve_name": curve}, "tenor_months", When(on, history, as_of), style)


def benchmarks(
    name: Annotated[str | None, typer.Argument(help="One benchmark, such as BKBM or RBNZ_OCR.")] = None,
    on: On = None,
    history: History = False,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Cash rates, BKBM, BBSW and bank bills, in per cent. By default each one's newest."""
    _show("v_benchmark_rates", {"rate_name": name, "tenor": None}, "tenor", When(on, history, as_of), style)


def property_(
    jurisdiction: Jurisdiction = None,
    on: On = None,
    history: History = False,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """House price indices. By default each one's newest; --on gives the quarter that holds that date."""
    if on:
        month = (on.month + 2) // 3 * 3
        on = on.replace(month=month, day=monthrange(on.year, month)[1])
    series = {"jurisdiction": jurisdiction, **dict.fromkeys(["region", "suburb", "property_subtype"])}
    _show("v_property_indices", series, "index_period", When(on, history, as_of), style)


def _show(view: str, curve: Mapping[str, str | None], order: str, when: When, style: Format) -> None:
    """`curve` has the fields that name a curve or a series, each with the value wanted, if any."""
    on, history, as_of = when
    if on and history:
        raise UsageError("--on and --history exclude each other")
    sql = query(
        "dated.on_day" if on else "dated.history" if history else "dated.newest",
        view=view,
        curve=", ".join(curve),
        order=order,
    )
    values: dict[str, date] = {"day": on.date()} if on else {}
    with reading(as_of) as session:
        columns, rows = session.table(as_known(session, sql, as_of), **values)
    rows = [
        row for row in rows if all(wanted is None or row[field] == wanted.upper() for field, wanted in curve.items())
    ]
    if not (on or history):
        now = as_of or read_settings().clock()
        columns, rows = [*columns, "is_stale"], [row | {"is_stale": row["stale_after"] < now} for row in rows]
    print_rows(rows, columns, style, [name for name in columns if name not in _DETAIL])
    if not rows:
        note("No such rate from a provider that is served. `brp show runs` lists what has been loaded.")
