"""Finds the exchange rates that a feed only repeats under new times, so that they do not count as fresh."""

from datetime import timedelta

import polars as pl

from brp.checks.screen import RECENT, Cause, Screen, by_provider
from brp.core.vocabulary import HOME_CURRENCIES, PAIR, withdrawal_dates
from brp.datasets.cadence import is_market_open
from brp.datasets.usual_sizes import STEADY

INTRADAY_LOOK_BACK = timedelta(hours=4)
_REPEATS = 2
"""An intraday rate is still once it has been repeated this many times in a row."""
_STILL_ALONE, _STILL_BESIDE_OTHERS = timedelta(hours=2), timedelta(minutes=20)
_STILL_WEEKDAYS = 5
_LEAST_DRIFT = 0.0005
_FLOATING = list(STEADY - {"DKK", "HKD"})


def with_stillness(rows: pl.DataFrame, is_intraday: bool) -> pl.DataFrame:
    """Sort one provider's rates, and say of each how many `repeats` it ends and `since` when. Weekends do not count."""
    rows = rows.sort(*PAIR, "valid_at").with_columns(run=pl.struct(*PAIR, "mid_rate").rle_id())
    is_open = is_market_open(pl.col("valid_at")) if is_intraday else pl.col("rate_date").dt.weekday() <= 5
    rows = rows.with_columns(
        repeats=is_open.cast(pl.Int64).cum_sum().over("run") - 1,
        since=pl.when(is_open).then("valid_at").min().over("run"),
        last_open=pl.when(is_open).then("valid_at").forward_fill().over("run"),
    )
    still_for = pl.when(pl.col("repeats") >= _REPEATS).then(pl.col("last_open") - pl.col("since"))
    return rows.with_columns(still_for=still_for.fill_null(timedelta(0)))


def is_frozen(is_still: pl.Expr, is_intraday: bool) -> pl.Expr:
    """Pick the still rates that are no pegs: those of floating pairs, and all that stand still along with one.

    NZD and AUD float against everything, but a thinly traded currency may be quoted only once a day.
    """
    floats = pl.all_horizontal(pl.col(PAIR).is_in(_FLOATING))
    floats |= pl.any_horizontal(pl.col(PAIR).is_in(list(HOME_CURRENCIES))) & pl.lit(not is_intraday)
    return is_still & (floats | (floats.any() & is_still.all()).over("fixing_at"))


def without_false_freshness(screen: Screen) -> tuple[pl.DataFrame, list[str]]:
    """Give the screen's rows with no freshness for a frozen rate, and name the pairs that have just become frozen.

    A frozen rate stays fresh only as long as the rate before it did. It is stale at once if its currency has been
    withdrawn, or if another provider's rate has moved away from it.
    """
    columns = [*PAIR, "mid_rate", "fixing_at", "rate_date", "valid_at", "stale_after"]
    recent = screen.rows.filter(pl.col("valid_at") >= screen.now - 2 * RECENT).select(*columns, "row")
    if recent.is_empty():
        return screen.rows, []
    rows = with_stillness(pl.concat([screen.own_stored.select(columns), recent], how="diagonal"), screen.is_intraday)
    is_still = pl.col("still_for") >= _STILL_ALONE if screen.is_intraday else pl.col("repeats") >= _STILL_WEEKDAYS
    last_days = (pl.col(side).replace_strict(withdrawal_dates(), default=None, return_dtype=pl.Date) for side in PAIR)
    is_withdrawn = (pl.col("rate_date") > pl.min_horizontal(last_days)).fill_null(False)
    rows = rows.with_columns(
        is_withdrawn=is_withdrawn, is_frozen=is_frozen(is_still, screen.is_intraday) | is_withdrawn
    )
    is_dead = pl.col("is_withdrawn") | pl.col("row").is_in(_left_behind(screen, rows))
    if rows.filter(pl.col("row").is_not_null(), pl.col("is_frozen") | is_dead).is_empty():
        return screen.rows, []
    inherited = pl.when(~pl.col("is_frozen")).then("stale_after").forward_fill().over("run")
    rows = rows.with_columns(
        stale_after=pl.max_horizontal("valid_at", "fixing_at", pl.when(~is_dead).then(inherited)),
        was_frozen=pl.col("is_frozen").shift(fill_value=False).over(PAIR),
    ).filter(pl.col("row").is_not_null(), pl.col("is_frozen") | is_dead)
    is_news = pl.col("is_frozen") & ~pl.col("was_frozen")
    news = rows.filter(is_news).select(pl.concat_str(PAIR, separator="/").unique().sort()).to_series()
    return screen.rows.update(rows.select("row", "stale_after"), on="row"), news.to_list()


def _left_behind(screen: Screen, rows: pl.DataFrame) -> list[int]:
    """Find the still intraday rates from which another provider's has moved away. Nobody's peg moves.

    Surprising rates count too while they keep changing, or a frozen feed would keep a true move on hold.
    """
    still = rows.filter(pl.col("row").is_not_null(), pl.col("still_for") >= _STILL_BESIDE_OTHERS)
    if not screen.is_intraday or still.is_empty():
        return []
    held = screen.unreleased.filter(
        "is_fetched", pl.col("provider_id") != screen.provider_id, status="open", cause=Cause.SURPRISE.value
    )
    held_by = by_provider(screen.dataset, held.filter(pl.col("mid_rate").n_unique().over("hold_id") > 1))
    found = []
    for *names, mid, since, at, row in (
        still.unique(PAIR, keep="last").select(*PAIR, "mid_rate", "since", "valid_at", "row").rows()
    ):
        for history in screen.other_histories(pair := tuple(names)):
            then, now = (
                history.nearest(pair, since),
                held_by.get(history.provider_id, history).nearest(pair, at) or history.nearest(pair, at),
            )
            if then and now and len(now.legs) == 1 and now.point.at > since and now.point.value != then.point.value:
                found += [row] if abs(now.point.value / mid - 1) >= _LEAST_DRIFT else []
    return found
