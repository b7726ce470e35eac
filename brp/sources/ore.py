"""Open Source Risk Engine's market data and fixings: a date, a key and a value on each line."""

from dataclasses import replace
from decimal import Decimal

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import counted, decode, listed
from brp.core.vocabulary import PAIR, PIP_SIZES, canonical_tenor, tenor_months
from brp.datasets.cadence import Cadence
from brp.datasets.catalogue import BENCHMARK_RATES, FX_FORWARD, FX_SPOT, OIS_CURVE, SWAP_CURVE
from brp.datasets.normalise import Extract
from brp.datasets.row_rules import MAY_SKIP
from brp.files import containers
from brp.files.cells import WIDE
from brp.files.grids import HEADER_DEPTH
from brp.files.row_shapes import CUT_SHORT, is_cut_short
from brp.sources.source import Source

_PAIR = "(?P<base_currency>[^/]+)/(?P<quote_currency>[^/]+)"
_INDEX = "(?:(?:AUD|NZD)[-_])?(?:BBSW|BKBM|BBR|AONIA|NZONIA|OCR|OIS)[^/]*"
"""A swap's key may name its floating index. A swap against any other index, such as BBSY, is another curve."""
_SWAP = rf"IR_SWAP/RATE/(?P<currency>AUD|NZD)/(?:{_INDEX}/)?[0-2]D/(?P<floating>{{}})/(?P<tenor>[^/]+)"
_BENCHMARK = "[A-Z]{3}-(?P<rate_name>BBSW|BKBM|BBSY|AONIA|NZONIA|SOFR|SONIA)(?:-(?P<tenor>.+))?"
_LINE = r"^(?P<date>.*?)[\s,;|\x22]*(?P<key>(?:[A-Z_]{2,}/|[A-Z]{3}-[A-Z]{4})[^\s,;|\x22]*)[\s,;|\x22]*(?P<value>.*)$"
_KEYS_NAMED = 12
"""If more keys than this are skipped, only their kinds are named."""
_PADDING = ' \t,;|"'
_QUARTERLY_UP_TO_MONTHS = 36


def _read(data: bytes) -> list[Extract]:
    lines = _lines(data)
    swaps, ois = (_matching(lines, _SWAP.format(floating)) for floating in ("3M|6M", "1D"))
    spots = _matching(lines, f"FX/RATE/{_PAIR}")
    # The scale of any other currency's points is in a conventions file, which is not here to read.
    forwards = _matching(lines, f"FXFWD/(?P<kind>RATE|PRICE)/{_PAIR}/(?P<tenor>[^/]+)")
    forwards = _as_points(forwards.filter(pl.col("quote_currency").is_in(list(PIP_SIZES))), spots)
    in_percent = {"shift": pl.lit(2)}  # The file has fractions.
    frames = [
        (FX_SPOT, _with_pair_as_written(spots)),
        (FX_FORWARD, _with_pair_as_written(forwards)),
        (SWAP_CURVE, _as_the_market_quotes(swaps).with_columns(jurisdiction="currency", **in_percent)),
        (OIS_CURVE, ois.with_columns(curve_name=pl.col("currency") + "_OIS", **in_percent)),
        (BENCHMARK_RATES, _matching(lines, _BENCHMARK).with_columns(pl.lit(True).alias(MAY_SKIP), **in_percent)),
    ]
    found = [(d, rows.rename({"date": d.time_field, "value": d.values[0]})) for d, rows in frames if rows.height]
    if not found:
        raise PlatformError(Code.FILE_UNRECOGNISED, "no line has an ORE key for FX, or for AUD or NZD interest rates")
    is_taken = pl.col("location").is_in(pl.concat(rows["location"] for _, rows in found).implode())
    skipped = lines.filter(~is_taken)
    keys = skipped["key"].drop_nulls()
    named = keys if keys.n_unique() <= _KEYS_NAMED else keys.str.extract("^([^/]+(?:/[^/]+)?)").sort()
    notes = (
        (f"Skipped {counted(len(keys), 'line')} that no dataset takes: {listed(named, _KEYS_NAMED)}",)
        if len(keys)
        else ()
    )
    first, *others = (Extract(dataset, Cadence(), rows) for dataset, rows in found)
    return [replace(first, skipped=skipped.height, notes=notes), *others]


def _lines(data: bytes) -> pl.DataFrame:
    data = containers.unzip(data)
    if kind := "a workbook" if containers.is_workbook(data) else containers.other_kind(data):
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the file is {kind}, not ORE's lines of text")
    content = decode(data)
    lines = pl.DataFrame({"raw_row": content.splitlines()}, {"raw_row": pl.String}).with_row_index("line", 1)
    is_unended = (pl.col("line") == lines.height) & (not content.endswith(("\r", "\n")))
    text = pl.col("raw_row").str.strip_chars(_PADDING).str.to_uppercase()
    lines = lines.filter(text != "", ~text.str.starts_with("#"))
    parts = (text.str.extract_groups(_LINE).struct.field(name).replace("", None) for name in ("date", "key", "value"))
    location = pl.format("line {}", "line")
    lines = lines.select("raw_row", *parts, location=location, is_unended=is_unended)
    *above, last = lines["value"].tail(HEADER_DEPTH).to_list() or [None]
    return lines.with_columns(fault=pl.when(pl.col("is_unended") & is_cut_short(last, above)).then(pl.lit(CUT_SHORT)))


def _matching(lines: pl.DataFrame, pattern: str) -> pl.DataFrame:
    key, whole = pl.col("key"), f"^{pattern}$"
    return lines.filter(key.str.contains(whole)).with_columns(key.str.extract_groups(whole).struct.unnest())


def _as_points(forwards: pl.DataFrame, spots: pl.DataFrame) -> pl.DataFrame:
    """Turn each PRICE, which is an outright, into points over the same file's spot. Points that are given come first.

    An outright for a day before spot is left out, since its points are over the next day's outright.
    """
    pair = ["date", *PAIR]
    points = forwards.filter(kind="RATE")
    prices = forwards.filter(~pl.col("tenor").is_in(["ON", "TN", "1D", "2D"]), kind="PRICE")
    spot_rates = spots.select(*pair, spot="value").unique().unique(pair, keep="none")
    prices = prices.join(points, on=[*pair, "tenor"], how="anti").join(spot_rates, on=pair, how="left")
    outright, spot = (pl.col(name).cast(WIDE, strict=False) for name in ("value", "spot"))
    pips_in_one = {currency: int(1 / Decimal(pip)) for currency, pip in PIP_SIZES.items()}
    in_pips = (outright - spot) * pl.col("quote_currency").replace_strict(pips_in_one, return_dtype=pl.Int64)
    prices = prices.with_columns(
        outright_rate="value",
        value=pl.coalesce(in_pips.cast(pl.String), "value"),
        fault=pl.when(spot.is_null()).then(pl.lit("an outright needs its pair's spot, FX/RATE, in the same file")),
    )
    return pl.concat([points, prices.drop("spot")], how="diagonal")


def _with_pair_as_written(rows: pl.DataFrame) -> pl.DataFrame:
    """Restore the letter case of the currencies, since ORE writes pence as GBp."""
    pattern = r'(?i)/(?:RATE|PRICE)/(?P<base_currency>[^/]+)/(?P<quote_currency>[^/\s,;|"]+)'
    return rows.with_columns(pl.col("raw_row").str.extract_groups(pattern).struct.unnest())


def _as_the_market_quotes(swaps: pl.DataFrame) -> pl.DataFrame:
    """Keep the swaps that the market quotes: those against three-month bills.

    For AUD beyond three years, keep those against six-month bills instead.
    """
    tenors = {text: canonical_tenor(text) for text in swaps["tenor"].unique()}
    in_months = {text: tenor_months(tenor) for text, tenor in tenors.items() if tenor and tenor[-1] in "MY"}
    length = pl.col("tenor").replace_strict(in_months, default=None, return_dtype=pl.Int64)
    is_long = (length > _QUARTERLY_UP_TO_MONTHS) & (pl.col("currency") == "AUD")
    return swaps.filter(length.is_null() | (is_long == (pl.col("floating") == "6M")))


ORE = Source("ore", "ore", _read)
