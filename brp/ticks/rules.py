"""Turns a tick's text into the row that is stored, or into the reason why it is rejected."""

import re
from dataclasses import replace
from functools import partial

import polars as pl

from brp.core.errors import Code
from brp.core.vocabulary import PAIR
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.dataset import CLOCK_GRACE, Context
from brp.datasets.fx_rules import split_pair
from brp.datasets.normalise import row_rules
from brp.datasets.row_rules import Rule, apply_rules, missing, not_a_number, that_any_row_breaks
from brp.files.cells import RATE, Epoch
from brp.ticks.feeds import LATE_AFTER, SERIES_PATTERNS, Feed

PLACE = ("origin", "partition", "offset")
"""These columns say where a tick came from: its topic, partition and offset, or its file, 0 and its line number."""
INSTANT = pl.Datetime("us", "UTC")
_PER_SECOND = {"s": 1, "ms": 1000}
_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_EARLIEST, _LATEST = 10**8, 9 * 10**9
"""A timestamp must lie between 1973 and 2255, given here in seconds. No number fits that range in two units."""
_LONGEST_MESSAGE = 2000


def normalise_ticks(feed: Feed, text: pl.DataFrame, unit: Epoch, context: Context) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Type and check ticks, and return the good rows and the rejected ones.

    `text` must include the PLACE columns. Where it has an `instant`, that is the tick's time and needs no unit.
    """
    count = pl.col("timestamp").str.strip_suffix(".0").cast(pl.Int64, strict=False)
    given = pl.col("instant") if "instant" in text.columns else pl.lit(None, INSTANT)
    rows = text.with_columns(time_text="timestamp", count=pl.when(given.is_null()).then(count))
    counted = pl.when(_is_count_of(_PER_SECOND[unit])).then(pl.col("count")) * (10**6 // _PER_SECOND[unit])
    rows = rows.with_columns(timestamp=pl.coalesce(given, counted.cast(INSTANT)))
    rows, own_rules = _fx(rows, context) if feed.series_kind == "pair" else _as_declared(feed, rows)
    unreadable = Rule(Code.TICK_UNREADABLE, pl.col("fault").is_not_null(), "{}", ("fault",))
    good, bad = apply_rules([unreadable, *own_rules, *_time_rules(unit, context)], rows)

    is_late = pl.col("timestamp") < context.now - LATE_AFTER
    message = pl.col("message").fill_null(b"").bin.head(_LONGEST_MESSAGE)
    return (
        good.select(*feed.identity, *PLACE, is_late=is_late, ingested_at=context.now),
        bad.select(*PLACE, "error_code", "reason", message, feed=pl.lit(feed.table), ingested_at=context.now),
    )


def instant_of_count(text: pl.Expr) -> pl.Expr:
    """Read a count since 1970 in whichever unit makes it plausible. Any other text gives null."""
    number = text.cast(pl.Decimal(38, 6), strict=False)
    readings = (
        pl.when(number.is_between(_EARLIEST * per_second, _LATEST * per_second)).then(number) * 10**6 / per_second
        for per_second in _UNITS.values()
    )
    return pl.coalesce(readings).floor().cast(pl.Int64).cast(INSTANT)


def is_isin(text: str) -> bool:
    """Say whether text is an ISIN with the right check digit, by Luhn's test with its letters written as numbers."""
    if not re.fullmatch(SERIES_PATTERNS["isin"], text):
        return False
    digits = [int(digit) for char in text for digit in str(int(char, 36))]
    return sum(sum(divmod(digit * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))) % 10 == 0


def _fx(rows: pl.DataFrame, context: Context) -> tuple[pl.DataFrame, list[Rule]]:
    """Tidy FX ticks, and give their rules, which are those of FX spot itself."""
    spot_rules = row_rules(FX_SPOT)
    sides = {"mid_rate": "rate", "bid_rate": "bid", "ask_rate": "ask"}
    texts = {side: pl.col(name) if name in rows.columns else pl.lit(None, pl.String) for side, name in sides.items()}
    pairs = rows.select(pair=pl.col("currency_pair").unique(), **dict.fromkeys(PAIR, pl.lit(None, pl.String)))
    rows = rows.with_columns(**texts, **{f"{side}_text": text for side, text in texts.items()}, pair="currency_pair")
    rows = spot_rules.tidy(rows.join(split_pair(pairs), on="pair", how="left", maintain_order="left"))
    rows = rows.with_columns(**{name: side for side, name in sides.items()}, currency_pair=pl.concat_str(PAIR))
    own_names = partial(re.sub, "|".join(sides), lambda found: sides[found[0]])
    rules = [replace(rule, reason=own_names(rule.reason)) for rule in spot_rules.rules(context)]
    return rows, that_any_row_breaks([missing("currency_pair", "pair"), *rules], rows, ("pair", *PAIR))


def _as_declared(feed: Feed, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Rule]]:
    """Tidy the ticks of any other feed, and give the rules that follow from its declaration."""
    numbers = (*feed.numbers, *feed.optional)
    rows = rows.with_columns(pl.col(feed.series).str.to_uppercase(), pl.col(numbers).name.suffix("_text"))
    return rows.with_columns(pl.col(numbers).cast(RATE, strict=False)), [
        missing(feed.series),
        _series_rule(feed, rows[feed.series]),
        *(missing(name, f"{name}_text") for name in feed.numbers),
        *map(not_a_number, numbers),
        Rule(
            Code.PROVIDER_NON_POSITIVE_RATE,
            pl.col(feed.price) <= 0,
            f"{feed.price} {{}} is not above zero",
            (feed.price,),
        ),
        *(
            Rule(
                Code.PROVIDER_BAD_RATE,
                ~pl.col(name).is_between(low, high, closed="none"),
                f"{name} {{}} is not between {low} and {high}",
                (name,),
            )
            for name, low, high in feed.ranges
        ),
    ]


def _series_rule(feed: Feed, names: pl.Series) -> Rule:
    series, shown = pl.col(feed.series), (feed.series,)
    if feed.series_kind == "isin":
        isins = [name for name in names.drop_nulls().unique() if is_isin(name)]
        return Rule(Code.TICK_BAD_ISIN, ~series.is_in(isins), "'{}' is not an ISIN with its check digit", shown)
    is_symbol = series.str.contains(SERIES_PATTERNS["symbol"])
    return Rule(Code.TICK_UNREADABLE, ~is_symbol, "'{}' is not a symbol, such as NZ50 or ^AXJO", shown)


def _time_rules(unit: Epoch, context: Context) -> list[Rule]:
    expected = next(name for name, per_second in _UNITS.items() if per_second == _PER_SECOND[unit])
    faults = [
        *(
            (_is_count_of(n), f"looks like {name}, and this feed is in {expected}")
            for name, n in _UNITS.items()
            if name != expected
        ),
        (pl.col("timestamp").is_null(), f"is not a whole number of {expected} since 1970"),
        (
            pl.col("timestamp") > context.now + CLOCK_GRACE,
            f"is in the future: it is now {context.now:%Y-%m-%d %H:%M} UTC",
        ),
    ]
    return [
        missing("timestamp", "time_text"),
        *(
            Rule(Code.PROVIDER_BAD_TIMESTAMP, broken, f"timestamp '{{}}' {why}", ("time_text",))
            for broken, why in faults
        ),
    ]


def _is_count_of(per_second: int) -> pl.Expr:
    """Test whether the raw timestamp is plausible in a unit of which `per_second` make one second."""
    return pl.col("count").is_between(_EARLIEST * per_second, _LATEST * per_second)
