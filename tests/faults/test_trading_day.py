"""Random outages, holds, corrections, overrides and suspensions, among providers of both cadences."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import permutations
from unittest.mock import patch

import polars as pl
import pytest

from brp import connect
from tests.faults.injection import run_flow
from tests.fixtures.boards import best_round_trip

DOLLARS = {"USD": 1, "NZD": 0.55, "AUD": 0.66, "EUR": 1.1, "GBP": 1.3, "FJD": 0.44}
INTRADAY = {"first": ["NZDUSD", "AUDUSD", "GBPUSD", "NZDAUD"], "second": ["USDNZD", "AUDNZD", "EURUSD", "EURGBP"]}
DAILY = {"euro": ["EURUSD", "EURNZD", "EURAUD", "EURGBP"], "pacific": ["NZDFJD", "NZDUSD"]}
ACCEPTED_AND_FRESH = """
SELECT DISTINCT base_currency, quote_currency FROM market_raw.live_fx_spot AS accepted
WHERE stale_after > '{now}' AND NOT EXISTS (
    SELECT 1 FROM market_raw.held_fx_spot AS held JOIN market_raw.runs USING (load_seq)
    WHERE runs.provider_id = accepted.provider_id AND held.valid_at > accepted.valid_at
        AND held.base_currency = accepted.base_currency AND held.quote_currency = accepted.quote_currency
)
"""


class TradingDay:
    """With `is_live`, the day keeps the real time, as Snowflake does, so nothing in it is late."""

    def __init__(self, brp, postgres, seed, is_live):
        self.brp, self.postgres, self.chance = brp, postgres, random.Random(seed)
        self.dollars, self.suspended, self.now = dict(DOLLARS), set(), datetime(2026, 11, 24, 1, tzinfo=UTC)
        self.is_live = is_live
        self.pass_minutes(0)
        brp.set(provider_order=",".join(self.chance.sample([*INTRADAY, *DAILY], 4)))
        for name in INTRADAY:
            brp.map_vendor(name, keys='cadence = "intraday"')
        for name in INTRADAY | DAILY:
            self.quote(name)

    def play(self, moves):
        acts = [self.gap, self.override, self.correct, self.suspend, self.wait, self.quote, self.quote, self.quote]
        for number in range(moves):
            self.pass_minutes(self.chance.choice([1, 4, 6]))
            (act := acts[number] if number < len(acts) else self.chance.choice(acts))()
            self.check_payments(f"move {number}, {act.__name__}")

    def check_payments(self, move):
        run_flow("fx_writeback", {"sources": []})
        sql = f"SELECT base_currency, quote_currency, mid_rate FROM payments.fx_rates WHERE stale_after >= '{self.now}'"
        fresh = {(base, quote): mid for base, quote, mid in self.postgres(sql)}
        assert best_round_trip(fresh) <= 1.005, move
        offered = {
            pair for pair in self.brp.sql(ACCEPTED_AND_FRESH.format(now=self.now)) if not self.suspended & set(pair)
        }
        assert offered <= fresh.keys(), move
        assert not any(self.suspended & set(pair) for pair in fresh), move
        shown = (row for row in self.brp.show("fx") if not row["is_stale"])
        assert {(row["base_currency"], row["quote_currency"]): Decimal(row["mid_rate"]) for row in shown} == fresh, move

    def mid(self, pair, off=0.003):
        return f"{self.dollars[pair[:3]] / self.dollars[pair[3:]] * self.chance.uniform(1 - off, 1 + off):.5f}"

    def quote(self, name=None):
        name = name or self.chance.choice([*INTRADAY, *INTRADAY, *DAILY])
        for currency in sorted(self.dollars.keys() - {"USD"}):
            self.dollars[currency] *= self.chance.uniform(0.997, 1.003)
        pairs = [pair for pair in (INTRADAY | DAILY)[name] if self.chance.random() < 0.85] or ["NZDUSD"]
        self.load(name, {pair: self.mid(pair) for pair in pairs})

    def load(self, name, mids):
        at = self.now.isoformat() if name in INTRADAY else self.now.date()
        self.brp.fetch(*(f"{pair[:3]},{pair[3:]},{mid},{at}" for pair, mid in mids.items()), provider=name).succeeded()

    def correct(self):
        name = self.chance.choice(list(DAILY))
        self.load(name, {(pair := self.chance.choice(DAILY[name])): self.mid(pair, 0.02)})

    def gap(self):
        name = self.chance.choice(list(INTRADAY))
        self.load(name, {(pair := self.chance.choice(INTRADAY[name])): float(self.mid(pair)) * 1.2})

    def override(self):
        pair, life = self.chance.choice(["NZDUSD", "AUDNZD", "EURGBP"]), self.chance.choice(["8m", "40m"])
        self.brp.approved(self.brp("override", pair, self.mid(pair, 0.02), "--expires", life, "--reason", "a test"))

    def suspend(self):
        currency = min(self.suspended, default=self.chance.choice(["GBP", "AUD", "USD"]))
        self.brp("resume" if self.suspended else "suspend", currency, "--reason", "a test").succeeded()
        self.suspended ^= {currency}

    def wait(self):
        self.pass_minutes(self.chance.choice([10, 25, 40, 24 * 60]))

    def pass_minutes(self, minutes):
        self.now = datetime.now(UTC) if self.is_live else self.now + timedelta(minutes=minutes)
        self.brp.set(now=None if self.is_live else self.now.isoformat())

    def check_dates(self):
        """Ask for some of the last day's rates through each interface."""
        day, rates = self.now.date(), connect()
        view = rates.table("fx_daily", day, day).rows_by_key(
            ["base_currency", "quote_currency"], named=True, unique=True
        )
        pairs = self.chance.sample([pair for pair in permutations(DOLLARS, 2) if pair in view], 4)
        frame = pl.DataFrame(pairs, ["from_currency", "to_currency"], orient="row").with_columns(amount=10**6, on=day)
        for (base, quote), in_frame in zip(pairs, rates.convert_frame(frame).rows(named=True), strict=True):
            alone, in_view = rates.convert(10**6, base, quote, day), view[base, quote]
            assert (alone.converted, alone.provider_id) == (in_frame["converted"], in_frame["provider_id"])
            assert (alone.rate, alone.provider_id) == (in_view["mid_rate"], in_view["provider_id"])
            assert Decimal(self.brp.rate(f"{base}/{quote}", "--on", day)) == alone.rate
            if alone.rate_date == day and day.weekday() < 5:
                assert rates.fx_history(f"{base}/{quote}", day, day)["mid_rate"].to_list() == [alone.rate]


@pytest.fixture(autouse=True)
def without_the_gate():
    with patch("expectations.check_rates", return_value=()):
        yield


def play(brp, postgres, seed, moves, is_live=False):
    day = TradingDay(brp, postgres, seed, is_live)
    day.play(moves)
    day.quote("euro")
    day.check_dates()


def test_payments_agrees_with_itself_and_has_no_gap_and_a_date_has_one_answer(brp, postgres, each_warehouse):
    play(brp, postgres, seed=0, moves=10, is_live=bool(each_warehouse))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 5))
def test_the_same_holds_over_longer_days(brp, postgres, seed):
    play(brp, postgres, seed, moves=40)
