"""Open Source Risk Engine's market data and fixings: a date, a key and a value on each line."""

import polars as pl

from brp.domain.cadence import Cadence
from brp.domain.datasets.catalogue import BENCHMARK_RATES, FX_FORWARD, FX_SPOT, OIS_CURVE, SWAP_CURVE
from brp.domain.datasets.normalise import Extract
from brp.domain.datasets.tenors import canonical, months
from brp.domain.datasets.vocabulary import CURVE_TENORS, PIP_SIZES
from brp.domain.errors import Code, PlatformError
from brp.domain.reading import containers
from brp.domain.reading.text import decode
from brp.domain.sources.source import Source

_PAIR = "(?P<base_currency>[^/]+)/(?P<quote_currency>[^/]+)"
_SWAP = r"IR_SWAP/RATE/(?P<currency>AUD|NZD)/[0-2]D/(?P<floating>{})/(?P<tenor>[^/]+)"
_LINE = r"^(?P<date>.*?)[\s,;|\x22]*(?P<key>(?:[A-Z_]{2,}/|[A-Z]{3}-[A-Z]{4}-)[^\s,;|\x22]+)[\s,;|\x22]*(?P<value>.*)$"
_PADDING = ' \t,;|"'
_QUARTERLY_UP_TO_MONTHS = 36


def _read(data: bytes) -> list[Extract]:
    lines = _lines(data)
    swaps, ois = (_matching(lines, _SWAP.format(floating)) for floating in ("3M|6M", "1D"))
    forwards = _matching(lines, f"FXFWD/RATE/{_PAIR}/(?P<tenor>[^/]+)")
    in_percent = {"shift": pl.lit(2)}  # The file has fractions.
    frames = [
        (FX_SPOT, _with_pair_as_written(_matching(lines, f"FX/RATE/{_PAIR}"))),
        # The scale of any other currency's points is in a conventions file, which is not here to read.
        (FX_FORWARD, _with_pair_as_written(forwards.filter(pl.col("quote_currency").is_in(list(PIP_SIZES))))),
        (SWAP_CURVE, _as_the_market_quotes(swaps).with_columns(jurisdiction="currency", **in_percent)),
        (OIS_CURVE, ois.with_columns(curve_name=pl.col("currency") + "_OIS", **in_percent)),
        (
            BENCHMARK_RATES,
            _matching(lines, "(?:AUD|NZD)-(?P<rate_name>BBSW|BKBM)-(?P<tenor>.+)").with_columns(**in_percent),
        ),
    ]
    found = [(d, rows.rename({"date": d.time_field, "value": d.values[0]})) for d, rows in frames if rows.height]
    if not found:
        raise PlatformError(Code.FILE_UNRECOGNISED, "no line has an ORE key for FX, or for AUD or NZD interest rates")
    skipped = lines.height - sum(rows.height for _, rows in found)
    return [Extract(dataset, Cadence(), rows, 0 if n else skipped) for n, (dataset, rows) in enumerate(found)]


def _lines(data: bytes) -> pl.DataFrame:
    data = containers.unzip(data)
    if kind := "a workbook" if containers.is_workbook(data) else containers.other_kind(data):
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the file is {kind}, not ORE's lines of text")
    lines = pl.DataFrame({"raw_row": decode(data).splitlines()}, {"raw_row": pl.String}).with_row_index("line", 1)
    text = pl.col("raw_row").str.strip_chars(_PADDING).str.to_uppercase()
    lines = lines.filter(text != "", ~text.str.starts_with("#"))
    parts = (text.str.extract_groups(_LINE).struct.field(name).replace("", None) for name in ("date", "key", "value"))
    return lines.select("raw_row", *parts, location=pl.format("line {}", "line"), fault=pl.lit(None, pl.String))


def _matching(lines: pl.DataFrame, pattern: str) -> pl.DataFrame:
    key, whole = pl.col("key"), f"^{pattern}$"
    return lines.filter(key.str.contains(whole)).with_columns(key.str.extract_groups(whole).struct.unnest())


def _with_pair_as_written(rows: pl.DataFrame) -> pl.DataFrame:
    """Restore the letter case of the currencies, since ORE writes pence as GBp."""
    pattern = r'(?i)/RATE/(?P<base_currency>[^/]+)/(?P<quote_currency>[^/\s,;|"]+)'
    return rows.with_columns(pl.col("raw_row").str.extract_groups(pattern).struct.unnest())


def _as_the_market_quotes(swaps: pl.DataFrame) -> pl.DataFrame:
    """Keep the swaps that the market quotes: those against three-month bills.

    For AUD beyond three years, keep those against six-month bills instead.
    """
    tenors = {text: canonical(text) for text in swaps["tenor"].unique()}
    in_months = {text: months(tenor) for text, tenor in tenors.items() if tenor in CURVE_TENORS}
    length = pl.col("tenor").replace_strict(in_months, default=None, return_dtype=pl.Int64)
    is_long = (length > _QUARTERLY_UP_TO_MONTHS) & (pl.col("currency") == "AUD")
    return swaps.filter(length.is_null() | (is_long == (pl.col("floating") == "6M")))


ORE = Source("ore", "ore", _read)
