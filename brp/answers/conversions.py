"""Converts a whole frame of dated amounts, in whole numbers. Each gets the rate that a single question would."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction

import polars as pl

from brp.answers import fx
from brp.answers.fx import MINOR_PLACES, USUAL_PLACES
from brp.answers.inquiry import Inquiry
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.vocabulary import EARLIEST
from brp.rates.crosses import ONE_FIXING, SMALLEST_TO_START, USUAL_COMMON_CURRENCIES
from brp.rates.order import Order
from brp.warehouse.schema import query

COLUMNS = ("amount", "from_currency", "to_currency", "on")
_ADDED = ("rate", "converted", "rate_date", "provider_id")
_MOST_PLACES = 18

_ONE = 10**8
"""A stored rate is a whole number of hundred-millionths."""
_DAYS_APART = 2**20
"""A quote's key is its series' number times this, plus its day, so one sorted column finds a series' last quote."""
_SAFELY_IN_128_BITS = 1e37
_SERIES = ("provider_id", "base_currency", "quote_currency")
_ROUTE = {
    "pair": pl.UInt32,
    "provider_id": pl.String,
    "rank": pl.Int32,
    "route": pl.Int8,
    "preference": pl.Int32,
    "first_series": pl.Int64,
    "first_is_inverted": pl.Boolean,
    "second_series": pl.Int64,
    "second_is_inverted": pl.Boolean,
}
"""A route is 0 if it is published, 1 if it is inverted, and 2 if it is a cross, which has a second leg."""


def convert_frame(inquiry: Inquiry, frame: pl.DataFrame, provider: str | None, allow_missing: bool) -> pl.DataFrame:
    """Add each row's rate and converted amount. Unless `allow_missing`, a row with no rate is an error."""
    amounts = _checked(frame)
    first, last = amounts.select(first=pl.min("on"), last=pl.max("on")).row(0)
    quotes = inquiry.session.frame(query("periods.quotes"), first_day=first or EARLIEST, last_day=last or EARLIEST)
    found = convert_all(amounts, quotes, inquiry.order(provider))
    if found["converted"].has_nulls() and not allow_missing:
        raise _first_missing(inquiry, amounts, found["converted"].is_null().arg_true(), provider)
    return frame.hstack(found)


def _checked(frame: pl.DataFrame) -> pl.DataFrame:
    if not isinstance(frame, pl.DataFrame):
        raise UsageError("the frame is not a Polars DataFrame", "Use polars.from_pandas, or collect a lazy frame.")
    if lacking := [name for name in COLUMNS if name not in frame.columns]:
        raise UsageError(f"the frame has no column {', '.join(lacking)}", f"It needs {', '.join(COLUMNS)}.")
    if taken := [name for name in _ADDED if name in frame.columns]:
        raise UsageError(f"the frame already has a column {taken[0]}", "Rename it, so that it is not replaced.")
    if frame.schema["on"] != pl.Date:
        raise UsageError(f"the column `on` is {frame.schema['on']}", "Make it a Date, in the zone that you mean.")
    codes = []
    for name in COLUMNS[1:3]:
        column = frame[name].cast(pl.String)
        spellings = {text: fx.read_currency(text) for text in column.drop_nulls().unique()}
        codes.append(column if all(text == code for text, code in spellings.items()) else column.replace(spellings))
    return pl.DataFrame([_exact(frame["amount"]), *codes, frame["on"]])


def _exact(amounts: pl.Series) -> pl.Series:
    kind = amounts.dtype
    if kind == pl.String:
        amounts = pl.Series(
            amounts.name,
            [text and fx.read_amount(text) for text in amounts],
            pl.Decimal(38, _MOST_PLACES),
            strict=False,
        )
    elif kind.is_integer():
        amounts = amounts.cast(pl.Decimal(38, 0))
    elif not isinstance(kind, pl.Decimal) or kind.scale > _MOST_PLACES:
        remedy = f"Give Decimals of up to {_MOST_PLACES} places, integers or text. A float is not exact."
        raise UsageError(f"the column `amount` is {kind}", remedy)
    if (amounts.cast(pl.Float64).abs() >= 1e18).any():
        raise UsageError("an amount has over 18 digits before its decimal point", "Check the column.")
    return amounts


def _first_missing(inquiry: Inquiry, amounts: pl.DataFrame, rows: pl.Series, provider: str | None) -> PlatformError:
    """Say how many rows have no rate, and why the first has none."""
    amount, base, quote, on = amounts.row(rows[0])
    why = "it has an empty cell, or the closing rates of its legs are not of one fixing"
    try:
        if None not in (amount, base, quote, on):
            fx.convert(inquiry, amount, (base, quote), on, provider)
    except PlatformError as error:
        why = error.cause
    cause = f"{len(rows):,} of {amounts.height:,} rows cannot be converted; in row {rows[0]}, {why}"
    return PlatformError(Code.RATE_NOT_FOUND, cause, "To have nulls for such rows, pass allow_missing=True.")


def convert_all(amounts: pl.DataFrame, quotes: pl.DataFrame, order: Order) -> pl.DataFrame:
    """Give `rate`, `converted`, `rate_date` and `provider_id` for each row, or nulls where there is no rate.

    `amounts` has a decimal `amount`, `from_currency`, `to_currency` and `on`. `quotes` has every version of the quotes.
    """
    pairs = amounts.select("from_currency", "to_currency").unique().drop_nulls().with_row_index("pair")
    wanted = amounts.join(pairs, on=["from_currency", "to_currency"], how="left", maintain_order="left")
    wanted = wanted.with_columns(day=pl.col("on").cast(pl.Int64)).with_row_index("row")
    series = quotes.select(_SERIES).unique().sort(_SERIES).with_row_index("series")
    routes = pl.DataFrame(list(_routes(pairs.rows(), series.rows(), order)), schema=_ROUTE, orient="row")
    candidates = wanted.select("row", "pair", "day").drop_nulls().join(routes, on="pair")
    best = _best(_with_legs(candidates, _closes(quotes, series)))
    found = wanted.join(
        best.select("row", "above", "below", "provider_id", "rate_day"), on="row", how="left", maintain_order="left"
    )

    is_same = pl.col("from_currency") == pl.col("to_currency")
    found = found.with_columns(pl.when(is_same).then(1).otherwise(name).alias(name) for name in ("above", "below"))
    rate = _as_decimal(
        _rounded(found.select(times=pl.lit(_ONE, pl.Int128), over=pl.lit(1, pl.Int128), above="above", below="below")),
        8,
    )
    return found.select(
        rate=pl.when(rate >= SMALLEST_TO_START).then(rate).cast(pl.Decimal(18, 8), strict=False),
        converted=_converted(found),
        rate_date=pl.when(is_same).then("day").otherwise("rate_day").cast(pl.Date),
        provider_id="provider_id",
    )


def _routes(
    pairs: Iterable[tuple[int, str, str]], series: Iterable[tuple[int, str, str, str]], order: Order
) -> Iterator[tuple[object, ...]]:
    """List every way of making each pair from one or two series of a provider that may be served."""
    legs: dict[str, dict[str, dict[str, list[tuple[int, bool]]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    for number, provider_id, base, quote in series:
        legs[provider_id][base][quote].append((number, False))
        legs[provider_id][quote][base].append((number, True))
    for pair, base, quote in pairs:
        for provider_id, own in legs.items():
            if base == quote or not (rank := order.rank("fx_spot", (base, quote), provider_id)):
                continue
            for first in own[base].get(quote, ()):
                yield pair, provider_id, rank, int(first[1]), 0, *first, None, None
            commons = sorted(own[base].keys() & own[quote].keys(), key=_usual_first, reverse=True)
            for preference, common in enumerate(commons):
                for first in own[base][common]:
                    yield from (
                        (pair, provider_id, rank, 2, preference, *first, *second) for second in own[common][quote]
                    )


def _usual_first(currency: str) -> tuple[int, str]:
    return USUAL_COMMON_CURRENCIES.get(currency, 0), currency


def _closes(quotes: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """Keep each series' last quote of each day, sorted by its key."""
    day = pl.col("rate_date").cast(pl.Int64)
    closes = quotes.join(series, on=_SERIES).select(
        "load_seq",
        "series",
        key=pl.col("series").cast(pl.Int64) * _DAYS_APART + day,
        rate_day=day,
        next_day=pl.col("next_date").cast(pl.Int64),
        fixing=pl.col("fixing_at").dt.epoch("us"),
        valid=pl.col("valid_at").dt.epoch("us"),
        units=pl.col("mid_rate").cast(pl.Decimal(18, 8)).to_physical().cast(pl.Int64),
    )
    closes = closes.sort("key")
    is_last = (pl.col("key") != pl.col("key").shift(-1)).fill_null(True)
    return closes if closes.select(is_last.all()).item() else closes.sort("key", "fixing", "load_seq").filter(is_last)


def _with_legs(candidates: pl.DataFrame, closes: pl.DataFrame) -> pl.DataFrame:
    """Look up each candidate's legs, and keep those whose legs stand on the day and belong to one fixing."""
    found = _looked_up(candidates, closes, pl.col("day"))
    is_apart = (pl.col("first_rate_day") != pl.col("second_rate_day")).fill_null(False)
    # Where one leg has a later quote than the other, both are taken from the earlier day.
    again = _looked_up(found.filter(is_apart), closes, pl.min_horizontal("first_rate_day", "second_rate_day"))
    found = pl.concat([found.filter(~is_apart), again]) if again.height else found
    is_one_fixing = (pl.col("first_fixing") - pl.col("second_fixing")).abs() <= ONE_FIXING.total_seconds() * 10**6
    found = found.filter(pl.col("second_series").is_null() | is_one_fixing)
    return found.with_columns(
        *(pl.min_horizontal(f"first_{name}", f"second_{name}").alias(name) for name in ("rate_day", "fixing", "valid")),
        above=_factor(is_above=True),
        below=_factor(is_above=False),
    )


def _looked_up(candidates: pl.DataFrame, closes: pl.DataFrame, day: pl.Expr) -> pl.DataFrame:
    """Add the columns of the last quote, up to a day, of each leg's series. Keep the rows whose legs all stand."""
    columns = {"series": "found", **{name: name for name in ("rate_day", "next_day", "fixing", "valid", "units")}}
    added: list[pl.Series] = []
    for leg in ("first", "second"):
        keys = candidates.select(key=pl.col(f"{leg}_series") * _DAYS_APART + day)
        rows = keys.select(after=pl.lit(closes["key"].search_sorted(keys["key"], side="right")), key="key")
        at = rows.select(
            pl.when(pl.col("after") > 0, pl.col("key").is_not_null()).then(pl.col("after") - 1)
        ).to_series()
        added += [closes[name].gather(at).alias(f"{leg}_{alias}") for name, alias in columns.items()]
    return candidates.with_columns(added).filter(
        _stands("first"), pl.col("second_series").is_null() | _stands("second")
    )


def _stands(leg: str) -> pl.Expr:
    """Say whether the quote that was found is of the leg's own series, and stands on the row's day."""
    is_in_force = pl.col("day").is_between(f"{leg}_rate_day", f"{leg}_next_day", closed="left")
    return (pl.col(f"{leg}_found") == pl.col(f"{leg}_series")) & is_in_force


def _factor(is_above: bool) -> pl.Expr:
    """Give the numerator or the denominator of a route's rate. The scales of opposite legs cancel, and are left out."""
    is_opposed = (pl.col("first_is_inverted") != pl.col("second_is_inverted")).fill_null(False)
    scale = pl.when(is_opposed).then(1).otherwise(_ONE)
    first, second = (
        pl.when(pl.col(f"{leg}_is_inverted") != is_above).then(f"{leg}_units").otherwise(scale).cast(pl.Int128)
        for leg in ("first", "second")
    )
    return first * pl.when(pl.col("second_series").is_null()).then(1).otherwise(second)


def _best(found: pl.DataFrame) -> pl.DataFrame:
    """Choose each provider's newest route, and then the provider."""
    if found["row"].n_unique() == found.height:
        return found
    routes = found.sort("fixing", "route", "preference", descending=[True, False, False])
    offers = routes.unique(["row", "provider_id"], keep="first")
    ranked = offers.sort(
        "rank", "rate_day", "route", "valid", "provider_id", descending=[False, True, False, True, False]
    )
    return ranked.unique("row", keep="first")


def _converted(found: pl.DataFrame) -> pl.Series:
    """Round each amount to its own currency's minor unit. The column has the places of the one with the most."""
    kind = found.schema["amount"]
    assert isinstance(kind, pl.Decimal)
    places = {code: MINOR_PLACES.get(code, USUAL_PLACES) for code in found["to_currency"].drop_nulls().unique()}
    most = max(places.values(), default=USUAL_PLACES)

    def power(exponents: dict[str, int]) -> pl.Expr:
        powers = {code: 10 ** max(0, exponent) for code, exponent in exponents.items()}
        return pl.col("to_currency").replace_strict(powers, default=None, return_dtype=pl.Int64).cast(pl.Int128)

    terms = found.select(
        "above",
        "below",
        times=pl.col("amount").to_physical() * power({code: own - kind.scale for code, own in places.items()}),
        over=power({code: kind.scale - own for code, own in places.items()}),
        padding=power({code: most - own for code, own in places.items()}),
    )
    return _as_decimal(_rounded(terms) * terms["padding"], most)


def _rounded(terms: pl.DataFrame) -> pl.Series:
    """Give `times * above / (over * below)`, rounded half to even. A product that might overflow is done in Python."""
    times, above, over, below = map(pl.col, ("times", "above", "over", "below"))
    sizes = (one.cast(pl.Float64).abs() * other.cast(pl.Float64) for one, other in ((times, above), (over, below)))
    is_large = terms.select((pl.max_horizontal(sizes) > _SAFELY_IN_128_BITS).fill_null(False)).to_series()
    parts = terms.select(dividend=times * above, divisor=pl.when(~is_large).then(over * below))
    parts = parts.with_columns(floor=pl.col("dividend") // pl.col("divisor"))
    dividend, divisor, floor = map(pl.col, parts.columns)
    twice_rest = (dividend - floor * divisor) * 2
    is_up = (twice_rest > divisor) | ((twice_rest == divisor) & ((floor & 1) == 1))
    rounded = parts.select(floor + is_up.cast(pl.Int128)).to_series()
    large = terms.filter(is_large).select(times, above, over, below).rows()
    exact = [None if None in row else round(Fraction(row[0] * row[1], row[2] * row[3])) for row in large]
    return rounded.scatter(is_large.arg_true(), pl.Series(exact, dtype=pl.Int128)) if large else rounded


def _as_decimal(units: pl.Series, places: int) -> pl.Series:
    """Read whole numbers as counts of the last decimal place."""
    scale = pl.Series([f"1e-{places}"]).cast(pl.Decimal(38, places))
    return units.cast(pl.Decimal(38, 0)).cast(pl.Decimal(38, places)) * scale
