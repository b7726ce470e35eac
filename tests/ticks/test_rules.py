import math
import random
from datetime import UTC, datetime

import polars as pl
import pytest

from brp.core.vocabulary import real_currencies
from brp.datasets.dataset import Context
from brp.ticks.feeds import BONDS, FX, INDICES, freshness_seconds
from brp.ticks.messages import Schemas, read_messages
from brp.ticks.rules import is_isin, normalise_ticks
from tests.faults.test_fuzzing import mutated
from tests.fixtures.files import NOW
from tests.ticks.samples import NOW_MS, as_avro, as_json, bond, fx, index

FRAME = b"\0\0\0\0\x07"


def normalised(feed, *messages, unit="ms", schemas=None):
    text = read_messages(feed, messages, schemas or Schemas()).with_columns(
        origin=pl.lit("t"), partition=0, offset=pl.int_range(pl.len())
    )
    return normalise_ticks(feed, text, unit, Context(NOW, real_currencies()))


@pytest.mark.parametrize(("feed", "record"), [(FX, fx()), (BONDS, bond())])
def test_json_and_avro_give_the_same_exact_row_framed_or_bare(feed, record):
    forms = [as_json(record), as_avro(feed, record)]
    good, _ = normalised(feed, *forms, *(FRAME + form for form in forms))
    (row,) = good.select(feed.identity).unique().rows()
    assert (good.height, str(row[2])) == (4, "0.54480000" if feed is FX else "99.50000000")


@pytest.mark.parametrize(
    ("feed", "message", "reason"),
    [
        (FX, fx(rate=0), "not above zero"),
        (FX, fx(rate=1e-9), "not above zero"),
        (FX, fx(rate=True), "not a number"),
        (FX, fx(rate=None), "rate is empty"),
        (FX, fx(pair="NZDQQQ"), "not a supported currency"),
        (FX, fx(pair="NZDNZD"), "one currency twice"),
        (FX, fx(pair=["NZDUSD"]), "not a currency pair"),
        (FX, fx(timestamp=NOW_MS // 1000), "looks like seconds"),
        (FX, fx(timestamp=NOW_MS * 1000), "looks like microseconds"),
        (FX, fx(timestamp="today"), "not a whole number"),
        (FX, fx(-301), "in the future"),
        (FX, as_avro(FX, fx(rate=float("nan"))), "not a number"),
        (FX, as_avro(FX, fx()) + b"\x02a", "not a FXRate"),
        (FX, as_avro(BONDS, bond()), "not a FXRate"),
        (FX, b'{"currency_pair": ', "not a FXRate"),
        (FX, None, "not a FXRate"),
        (BONDS, bond(bond_isin="AU0000XVGZA4"), "check digit"),
        (FX, fx(bid=0.55, ask=0.54), "above the ask"),
        (INDICES, index(level=0), "not above zero"),
        (INDICES, index(index_symbol="=1+1"), "not a symbol"),
        (BONDS, bond(price=-1), "not above zero"),
        (BONDS, bond(**{"yield": -1}), "not between"),
        (BONDS, bond(**{"yield": 100}), "not between"),
    ],
)
def test_a_bad_message_is_rejected_with_its_reason_and_spoils_no_other(feed, message, reason):
    sound = as_json({FX: fx(), BONDS: bond(**{"yield": -0.99}), INDICES: index()}[feed])
    good, bad = normalised(feed, sound, as_json(message) if isinstance(message, dict) else message, sound)
    assert (list(good["offset"]), list(bad["offset"])) == ([0, 2], [1])
    assert reason in bad["reason"][0]
    assert "mid_rate" not in bad["reason"][0]


def test_a_topic_in_seconds_refuses_milliseconds_and_a_late_tick_is_flagged():
    in_seconds = [as_json(fx(timestamp=NOW_MS // 1000 - age)) for age in (300, 301)]
    good, bad = normalised(FX, *in_seconds, as_json(fx()), unit="s")
    assert (list(good["is_late"]), "looks like milliseconds" in bad["reason"][0]) == ([False, True], True)


def test_real_isins_pass_and_no_other_check_digit_does():
    for isin in ("US0378331005", "AU0000XVGZA3", "GB0002634946"):
        assert [digit for digit in "0123456789" if is_isin(isin[:-1] + digit)] == [isin[-1]]


def test_every_mutated_message_is_stored_or_rejected():
    chance, samples = random.Random(1), [as_json(fx()).decode(), as_avro(FX, fx()), FRAME + as_avro(FX, fx())]
    messages = [mutated(chance, chance.choice(samples)) for _ in range(5000)]
    good, bad = normalised(FX, *(each.encode() if isinstance(each, str) else each for each in messages))
    assert (good.height + bad.height, good.height > 0, bad.height > 0) == (5000, True, True)


def test_freshness_counts_only_open_market():
    friday, monday = datetime(2026, 11, 20, 21, 59, 30, tzinfo=UTC), datetime(2026, 11, 22, 22, 1, 10, tzinfo=UTC)
    assert (freshness_seconds(FX, friday, monday), freshness_seconds(BONDS, friday, monday)) == (100, 31 * 60 + 10)


def test_a_bid_and_an_ask_are_kept_and_give_the_mid():
    good, _ = normalised(FX, as_json(fx(rate=None, bid=0.5447, ask=0.545)), as_json(fx(bid=0.5447, ask=0.545)))
    assert good.select(pl.col("rate", "bid", "ask").cast(pl.String)).rows() == [
        ("0.54485000", "0.54470000", "0.54500000"),
        ("0.54480000", "0.54470000", "0.54500000"),
    ]


def test_a_message_is_read_alike_in_a_batch_of_simple_json_and_beside_any_other():
    chance = random.Random(2)
    rates = [
        repr(round(chance.uniform(1, 10) * 10 ** chance.randint(-4, 9), chance.randint(0, 12))) for _ in range(3000)
    ]
    rates += ["0.123456785", "0.54480000000000000001", "123456789012345678", "-0", '"0.5"', '""', '" 0.5 "']
    simple = [as_json(fx(rate="?")).replace(b'"?"', rate.encode()) for rate in rates]
    simple = [each for each in simple if b"e-" not in each]
    mutants = [mutated(chance, as_json(fx()).decode()) for _ in range(60)]
    mutants.append(as_json(fx())[:-1] + b', "rate": 0.6}')
    for batch in (simple, *([each.encode() if isinstance(each, str) else each] for each in mutants)):
        (good, bad), (slow_good, slow_bad) = normalised(FX, *batch), normalised(FX, *batch, b"\xff")
        assert (good.rows(), list(bad["error_code"])) == (slow_good.rows(), list(slow_bad["error_code"][:-1]))


@pytest.mark.parametrize("header", [b"", FRAME])
@pytest.mark.parametrize("time", ["long", {"type": "long", "logicalType": "timestamp-millis"}])
def test_a_message_is_read_alike_in_a_batch_of_one_avro_schema_and_beside_any_other(header, time, monkeypatch):
    chance = random.Random(3)
    kinds = {**FX.fields, "timestamp": time, "bid": ["null", "double"], "ask": ["double", "null"], "lot": "int"}
    schema = {"type": "record", "name": "r", "fields": [{"name": name, "type": kind} for name, kind in kinds.items()]}
    schemas = Schemas(registry="registry")
    monkeypatch.setattr(schemas, "_fetch", lambda number: [schema] * (number == 7))
    rates = [chance.uniform(1, 10) * 10 ** chance.randint(-9, 11) for _ in range(300)] + [0, math.nan, math.inf]
    sound = [header + as_avro(FX, fx(rate=each, ask=each * 1.01, lot=1), schema if header else None) for each in rates]
    spoilt = [
        sound[0][: (at := chance.randrange(len(sound[0])))]
        + chance.randbytes(1)
        + sound[0][at + chance.randint(0, 2) :]
        for _ in range(30)
    ]
    for batch in (sound, [sound[1] + sound[2], header], *([sound[1], each, sound[2]] for each in spoilt)):
        (good, bad), (slow_good, slow_bad) = (normalised(FX, *batch, *more, schemas=schemas) for more in ([], [None]))
        assert (good.rows(), list(bad["error_code"])) == (slow_good.rows(), list(slow_bad["error_code"][:-1]))
    monkeypatch.delattr("brp.ticks.messages._one_by_one")
    assert normalised(FX, *sound, schemas=schemas)[0].height > 200
