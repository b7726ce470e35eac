"""Converts a whole frame of dated amounts, in whole numbers. Each gets the rate that a single question would."""

from fractions import Fraction

import polars as pl

from brp.answers import fx
from brp.answers.frame_rates import ONE, rates_for
from brp.answers.fx import MINOR_PLACES, USUAL_PLACES
from brp.answers.inquiry import Inquiry
from brp.core.errors import Code, PlatformError, UsageError
from brp.rates.crosses import SMALLEST_TO_START

COLUMNS = ("amount", "from_currency", "to_currency", "on")
_ADDED = ("rate", "converted", "rate_date", "provider_id")
_MOST_PLACES = 18

_SAFELY_IN_128_BITS = 1e37


def convert_frame(inquiry: Inquiry, frame: pl.DataFrame, provider: str | None, allow_missing: bool) -> pl.DataFrame:
    """Add each row's rate and converted amount. Unless `allow_missing`, a row with no rate is an error."""
    amounts = _checked(frame)
    rows = amounts.with_row_index("row_index")
    rates = rates_for(inquiry, rows.drop("amount"), provider)
    found = _convert_all(rows.join(rates, on="row_index", how="left", maintain_order="left"))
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
    why = "it has an empty cell"
    try:
        if None not in (amount, base, quote, on):
            fx.convert(inquiry, amount, (base, quote), on, provider)
    except PlatformError as error:
        why = error.cause
    cause = f"{len(rows):,} of {amounts.height:,} rows cannot be converted; in row {rows[0]}, {why}"
    return PlatformError(Code.RATE_NOT_FOUND, cause, "To have nulls for such rows, pass allow_missing=True.")


def _convert_all(found: pl.DataFrame) -> pl.DataFrame:
    """Give `rate`, `converted`, `rate_date` and `provider_id` for each row, or nulls where there is no rate."""
    is_same = pl.col("from_currency") == pl.col("to_currency")
    found = found.with_columns(pl.when(is_same).then(1).otherwise(name).alias(name) for name in ("above", "below"))
    rate = _as_decimal(
        _rounded(found.select(times=pl.lit(ONE, pl.Int128), over=pl.lit(1, pl.Int128), above="above", below="below")),
        8,
    )
    return found.select(
        rate=pl.when(rate >= SMALLEST_TO_START).then(rate).cast(pl.Decimal(18, 8), strict=False),
        converted=_converted(found),
        rate_date=pl.when(is_same).then("on").otherwise("rate_date"),
        provider_id="provider_id",
    )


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
