"""Finds the rate for each row of a frame, as a fraction `above` over `below`.

Wherever there is a provider or a leg to choose, the query behind `market.v_fx_daily` chooses it. A date on which one
provider quotes one currency against the rest, as a central bank does, leaves nothing to choose, and is only looked up.
"""

import polars as pl

from brp.answers.inquiry import Inquiry
from brp.changes.policy import read_policy
from brp.core.text import Row
from brp.core.vocabulary import EARLIEST
from brp.rates.crosses import TOO_LARGE
from brp.rates.order import Order
from brp.warehouse import duckdb_file, views
from brp.warehouse.schema import query

ONE = 10**8
"""A stored rate is a whole number of hundred-millionths."""
_FOUND = {
    "row_index": pl.UInt32,
    "above": pl.Int128,
    "below": pl.Int128,
    "rate_date": pl.Date,
    "provider_id": pl.String,
}


def rates_for(inquiry: Inquiry, rows: pl.DataFrame, provider: str | None) -> pl.DataFrame:
    """Give the rate of each row that has one. The rows have `row_index`, `from_currency`, `to_currency` and `on`."""
    rows, found = rows.filter(pl.col("from_currency") != pl.col("to_currency")), pl.DataFrame(schema=_FOUND)
    if not read_policy(inquiry.session).setting("fx_close"):  # A close can move a quote to another date.
        quotes = inquiry.session.frame(query("periods.quotes"), **_dates_of(rows))
        found = _looked_up(rows, quotes, inquiry.order(provider)) if quotes.height else found
    if found.height < rows.height:
        return pl.concat([found, _chosen(inquiry, rows.join(found, on="row_index", how="anti"), provider)])
    return found


def _dates_of(rows: pl.DataFrame) -> Row:
    return {"first_day": rows["on"].min() or EARLIEST, "last_day": rows["on"].max() or EARLIEST}


def _chosen(inquiry: Inquiry, rows: pl.DataFrame, provider: str | None) -> pl.DataFrame:
    """Run the view's own query in a local DuckDB, so that the rows need not be sent to the warehouse."""
    session, provider_id = inquiry.session, inquiry.provider_id(provider)
    tables = {
        "closes": session.frame(views.fx_day_closes(views.FxScope(has_dates=True)), **_dates_of(rows)),
        "ranks": session.frame(query("periods.provider_ranks")),
        "amounts": rows,
    }
    chosen = views.fx_chosen(views.FxScope(has_provider=bool(provider_id), is_of_a_frame=True))
    with duckdb_file.in_memory() as local:
        for name, table in tables.items():
            local.register(name, table.to_arrow())
        local.execute("CREATE SCHEMA market_raw; CREATE TABLE market_raw.provider_ranks AS SELECT * FROM ranks")
        local.execute(f"CREATE TABLE asked AS {query('periods.asked', digits=query('history.digits'))}")
        values = {"provider_id": provider_id} if provider_id else {}
        found = pl.DataFrame(local.sql(query("periods.for_a_frame", chosen=chosen), params=values).to_arrow_table())
    found = found.with_columns(above=pl.col("dividend").to_physical(), below=pl.col("divisor").to_physical() * ONE)
    return found.select(list(_FOUND))


def _looked_up(rows: pl.DataFrame, quotes: pl.DataFrame, order: Order) -> pl.DataFrame:
    """Give the rates of the rows whose dates leave nothing to choose."""
    days = _days_with_no_choice(quotes)
    units = pl.concat(
        [
            quotes.select(
                "rate_date", currency="quote_currency", units=pl.col("mid_rate").to_physical().cast(pl.Int128)
            ),
            days.select("rate_date", currency="base_currency", units=pl.lit(ONE, pl.Int128)),
        ]
    )
    standing = days.select("rate_date", "provider_id", on=pl.date_ranges("rate_date", "next_date", closed="left"))
    found = rows.join(standing.explode("on"), on="on")
    for side, name in (("to_currency", "above"), ("from_currency", "below")):
        found = found.join(units.rename({"currency": side, "units": name}), on=["rate_date", side])
    offers = found.select("provider_id", "from_currency", "to_currency").unique()
    left_out = offers.filter([not order.allows("fx_spot", pair, provider_id) for provider_id, *pair in offers.rows()])
    found = found.join(left_out, on=offers.columns, how="anti") if left_out.height else found
    return found.filter(pl.col("above") < pl.col("below") * (TOO_LARGE // 2)).select(list(_FOUND))


def _days_with_no_choice(quotes: pl.DataFrame) -> pl.DataFrame:
    """Find the days that have one fixing from one provider, with one base currency, and that overlap no other day."""
    alike = ("provider_id", "base_currency", "fixing_at", "next_date")
    days = quotes.group_by("rate_date").agg(
        pl.max(*alike),
        is_uniform=pl.all_horizontal(pl.min(name) == pl.max(name) for name in alike),
        has_one_version=pl.n_unique("quote_currency") == pl.len(),
    )
    day, next_day = pl.col("rate_date"), pl.col("next_date")
    is_overlapped = (next_day.cum_max().shift(1) > day).fill_null(False) | (day.shift(-1) < next_day).fill_null(False)
    return days.sort("rate_date").filter("is_uniform", "has_one_version", ~is_overlapped)
