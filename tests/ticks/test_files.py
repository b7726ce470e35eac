"""Tables of quotes, as vendors and people save them."""

import gzip
from datetime import UTC, datetime
from io import BytesIO
from unittest.mock import ANY
from zipfile import ZipFile

import polars as pl
import pytest

from brp.core.errors import PlatformError
from brp.core.vocabulary import real_currencies
from brp.datasets.dataset import Context
from brp.files.row_shapes import CUT_SHORT
from brp.ticks.files import Stated, read_ticks
from brp.ticks.rules import normalise_ticks
from tests.fixtures.files import NOW
from tests.ticks.samples import counts

TIMES = [datetime(2020, 1, 2, 22, 0, second, 65_000, UTC) for second in (0, 1)]
TICKS = [("EURUSD", TIMES[0], "1.12146000", "1.12120000"), ("EURUSD", TIMES[1], "1.12150000", "1.12120000")]
HISTDATA = "20200102 170000065,1.121200,1.121720,0\n20200102 170001065,1.121200,1.121800,0\n"
METATRADER = (
    "<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\t<VOLUME>\t<FLAGS>\r\n2020.01.03\t00:00:00.065\t1.12120\t1.12172\t\t\t6\r\n"
    "2020.01.03\t00:00:00.500\t\t\t1.1213\t1\t8\r\n2020.01.03\t00:00:01.065\t\t1.12180\t\t\t4\r\n"
)


def quotes(header, first, second, ask_first=False, end=""):
    sides = [("1.12120", ask)[:: -1 if ask_first else 1] for ask in ("1.12172", "1.12180")]
    return f"{header}\n{first},{','.join(sides[0])}{end}\n{second},{','.join(sides[1])}{end}\n"


def zipped(**members):
    with ZipFile(packed := BytesIO(), "w") as archive:
        for suffix, content in members.items():
            archive.writestr(f"DAT_ASCII_EURUSD_T_202001.{suffix}", content)
    return packed.getvalue()


def parquet(times, kind=pl.Float64):
    sides = {"Ask": pl.Series([1.12172, 1.1218]).cast(kind), "Bid": pl.Series([1.1212] * 2).cast(kind)}
    pl.DataFrame({"notes": [[1], []], "Time": times, **sides}).write_parquet(file := BytesIO())
    return file.getvalue()


def read(content, name="EURUSD.csv", **stated):
    ((feed, text),) = read_ticks(content.encode() if isinstance(content, str) else content, name, Stated(**stated))[0]
    text = text.with_columns(origin=pl.lit(name), partition=0)
    good, bad = normalise_ticks(feed, text, "s", Context(NOW, real_currencies()))
    return good.select("currency_pair", "timestamp", pl.col("rate", "bid").cast(pl.String)).rows(), list(bad["reason"])


PLAIN = quotes("Time,Bid,Ask", "2020-01-02 22:00:00.065", "2020-01-02 22:00:01.065")
SLASHED = PLAIN.replace("2020-01-02", "02/01/2020")
DUKASCOPY = "ask,bid,ask_volume,bid_volume"
FILES = {
    "HistData": (HISTDATA, {"name": "DAT_ASCII_EURUSD_T_202001.csv"}),
    "HistData's zip": (zipped(csv=HISTDATA, txt="Status report"), {"name": "a.zip", "pair": "eur/usd"}),
    "HistData resaved": ("My ticks\n\n" + HISTDATA.replace(",", ";").replace(".", ","), {}),
    "Dukascopy": (quotes(f"time,{DUKASCOPY}", "2020-01-02 22:00:00.065", "2020-01-02 22:00:01.065", True, ",1,2"), {}),
    "Dukascopy's page": (
        quotes(f"Gmt time,{DUKASCOPY}", "02.01.2020 22:00:00.065", "02.01.2020 22:00:01.065", True, ",1,2"),
        {},
    ),
    "Dukascopy, local": (
        quotes(f"Local time,{DUKASCOPY}", *(f"03.01.2020 11:00:0{n}.065 GMT+1300" for n in "01"), True, ",1,2"),
        {"timezone": "Europe/London"},
    ),
    "MetaTrader": (METATRADER.encode("utf-16"), {"timezone": "europe/athens", "name": "EURUSD_202001030000.csv"}),
    "MetaTrader, by offset": (METATRADER, {"timezone": "UTC+2"}),
    "milliseconds": (quotes("timestamp,askPrice,bidPrice", 1578002400065, 1578002401065, True), {}),
    "seconds": (quotes("ts,bid,offer", 1578002400.065, 1578002401.065), {}),
    "nanoseconds": (quotes("ts,bid,ask", 1578002400065000000, 1578002401065000000), {}),
    "a zone in the heading": (PLAIN.replace("Time", "Time (GMT+1)").replace(" 22:", " 23:"), {}),
    "a zone's column": (
        quotes("Zone,Time,Bid,Ask", *(f"Pacific/Auckland,2020-01-03 11:00:0{n}.065" for n in "01")),
        {},
    ),
    "gzip": (gzip.compress(PLAIN.encode()), {"timezone": "utc"}),
    "day first": (SLASHED, {"timezone": "UTC", "day_first": True}),
    "a pair's column": (
        quotes("Symbol,Time,Ask,Bid", *(f"EUR/USD,{t.isoformat()}" for t in TIMES), True),
        {"name": "a"},
    ),
    "Parquet": (parquet(pl.Series(TIMES).dt.convert_time_zone("Pacific/Auckland")), {}),
    "Parquet, zipped": (
        zipped(parquet=parquet([t.replace(tzinfo=None) for t in TIMES], pl.Float32)),
        {"timezone": "UTC"},
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_layout_gives_the_same_ticks(kind):
    content, stated = FILES[kind]
    assert read(content, **stated) == (TICKS, [])


@pytest.mark.parametrize(
    ("content", "stated", "cause"),
    [
        (PLAIN, {}, "which time zone"),
        (METATRADER, {}, "which time zone"),
        (PLAIN, {"timezone": "Auckland"}, "not a time zone"),
        (SLASHED, {"timezone": "UTC"}, "day or the month"),
        (HISTDATA, {"name": "ticks.csv"}, "which pair"),
        (HISTDATA, {"timezone": "UTC", "is_for_several": True}, "times are in -05:00"),
        (PLAIN.replace("Time", "UTC time"), {"timezone": "+13"}, "times are in UTC"),
        (HISTDATA, {"pair": "NZDUSD"}, "name says EURUSD"),
        ("USD/JPY,20130101 22:00:00.295,86.655,86.728\n", {"pair": "NZDUSD"}, "ticks of USDJPY"),
        ('ts,bid,ask\n1578002400,"16,250","16,255"\n', {}, "separates thousands"),
        ("time,bid,Bid Price,ask\n1578002400,1,1,1\n", {}, "could each be the bid"),
        ("20200102 170000;1.1212;1.1213;1.1211;1.1212;0\n", {}, "neither"),
        (parquet(TIMES)[:-20], {}, "Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(content, stated, cause):
    with pytest.raises(PlatformError, match=cause):
        read(content, **stated)


def test_a_cut_row_and_a_time_that_came_twice_are_rejected():
    assert read(HISTDATA[:-7]) == (TICKS[:1], [ANY])
    assert read(PLAIN[:-3], timezone="UTC") == (TICKS[:1], [CUT_SHORT])
    assert "came twice" in read(PLAIN.replace("01-02 22", "04-05 02"), timezone="Pacific/Auckland")[1][0]


def test_the_command_takes_the_pair_and_the_zone(brp):
    file = brp.file(METATRADER)
    error = brp("ticks", "replay", file, "later.csv", "--pair", "EURUSD").failed("FILE_AMBIGUOUS").err
    assert (f"{file}: the file" in error, "Not tried: later.csv" in error) == (True, True)
    preview = brp("ticks", "replay", file, "--pair", "EURUSD", "--timezone", "UTC", "--dry-run").succeeded().out
    assert ("Would store 2 FX ticks" in preview, "2020-01-03 00:00:01Z" in preview) == (True, True)
    brp("ticks", "replay", file, "--pair", "EURUSD", "--timezone", "+02:00").succeeded()
    assert counts(brp) == (2, 0, 0)


def test_a_metatrader_row_takes_the_side_that_it_lacks_from_the_last_good_row():
    sides = [("1.10000", "1.10020"), ("1.10500", ""), ("", "1.10030")]
    rows = "".join(f"2026.01.02\t22:00:0{n}.000\t{bid}\t{ask}\n" for n, (bid, ask) in enumerate(sides))
    ((_, text),) = read_ticks(f"<DATE>\t<TIME>\t<BID>\t<ASK>\n{rows}".encode(), "EURUSD.csv", Stated(timezone="UTC"))[0]
    assert text.select("bid", "ask").row(-1) == ("1.10000", "1.10030")
