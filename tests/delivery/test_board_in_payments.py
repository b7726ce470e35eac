"""Two five-minute vendors, and what the payments table in Postgres has as they stop, freeze and gap."""

import pytest

from tests.fixtures.boards import best_round_trip

HEADER = "pair,bid_rate,ask_rate,valid_at"


class Desk:
    def __init__(self, brp, postgres):
        self.brp, self.postgres = brp, postgres
        brp.set(provider_order="first,second")
        for name in ("first", "second"):
            brp.map_vendor(name, keys='cadence = "intraday"')

    def at(self, time):
        self.now = f"2026-11-24T{time}:00Z"
        self.brp.set(now=self.now)
        return self

    def quote(self, provider, **mids):
        rows = (f"{pair},{mid - 0.0001:.4f},{mid + 0.0001:.4f},{self.now}" for pair, mid in mids.items())
        self.brp.fetch(*rows, provider=provider, header=HEADER).succeeded()
        return self

    def fresh(self, column="mid_rate::float"):
        self.brp.flow("fx_writeback", sources=[])
        return self.in_postgres(column)

    def in_postgres(self, column="mid_rate::float"):
        sql = f"SELECT base_currency, quote_currency, {column} FROM payments.fx_rates WHERE stale_after >= '{self.now}'"
        return {(base, quote): value for base, quote, value in self.postgres(sql)}

    def alerts(self):
        return sorted(row["kind"] for row in self.brp.show("alerts") if "provider" in row["kind"])


@pytest.fixture
def desk(brp, postgres):
    return Desk(brp, postgres).at("00:15")


def test_every_pair_follows_an_override_which_keeps_the_spread_unless_it_has_its_own(brp, desk):
    desk.quote("first", NZDUSD=0.5703, AUDUSD=0.6875, NZDAUD=0.8295, USDJPY=150)
    brp.approved(brp("override", "NZD/USD", "0.55", "--expires", "10m", "--reason", "thin market"))
    board = desk.fresh()
    assert (board["NZD", "AUD"], board["NZD", "JPY"], board["AUD", "USD"]) == (0.8, 82.5, 0.6875)
    assert best_round_trip(board) < 1.0001
    assert desk.fresh("bid_rate::float")["NZD", "USD"] == 0.54990356
    assert "leg         AUD/USD 0.68750000" in brp("explain", "NZD/AUD").succeeded().out
    assert desk.at("00:26").fresh()["NZD", "AUD"] == 0.8295

    own = ("override", "NZD/USD", "0.56", "--expires", "1h", "--reason", "thin market", "--bid", "0.55")
    brp(*own).failed("USAGE", 2)
    brp(*own, "--ask", "0.555").failed("USAGE", 2)
    brp(*own, "--ask", "5.7").failed("USAGE", 2)
    brp.approved(brp(*own, "--ask", "0.57"))
    asks = desk.fresh("ask_rate::float")
    assert (asks["NZD", "USD"], round(asks["NZD", "JPY"], 2)) == (0.57, 85.5)


def test_a_cross_is_never_built_from_a_superseded_leg(desk):
    desk.quote("first", NZDUSD=0.5845, USDSGD=1.3).at("00:21").quote("first", NZDUSD=0.58)
    assert desk.fresh()["NZD", "SGD"] == 0.754


def test_one_of_a_provider_s_two_directions_decides_both(brp, desk):
    brp.table("USD,NZD,1.76,2026-11-23", "NZD,USD,0.5448,2026-11-23", provider="first").succeeded()
    assert best_round_trip(desk.fresh()) < 1.0001
    there, back = (float(brp.rate(pair, "--on", "2026-11-23")) for pair in ("NZD/USD", "USD/NZD"))
    assert (there, round(there * back, 6)) == (desk.fresh()["NZD", "USD"], 1)


def test_the_second_vendor_takes_over_after_two_missed_quotes_and_both_changes_alert(desk):
    desk.quote("first", NZDUSD=0.57).at("00:24").quote("second", NZDUSD=0.571)
    assert (desk.fresh()["NZD", "USD"], desk.alerts()) == (0.57, [])
    assert (desk.at("00:26").fresh()["NZD", "USD"], desk.alerts()) == (0.571, ["fx_provider_changed"])
    assert desk.at("00:44").quote("second", NZDUSD=0.572).at("00:47").fresh()["NZD", "USD"] == 0.572
    assert (desk.at("01:20").fresh(), desk.alerts()) == ({}, ["fx_provider_changed"])
    assert desk.quote("first", NZDUSD=0.573).fresh()["NZD", "USD"] == 0.573
    assert desk.alerts() == ["fx_provider_changed", "fx_provider_returned"]


def test_a_mapping_gives_a_provider_s_interval_and_staleness(brp, desk):
    brp.map_vendor("first", keys='cadence = "intraday"\ninterval_minutes = 60\nstale_after_minutes = 180')
    desk.quote("first", NZDUSD=0.57, GBPUSD=1.3).at("02:10").quote("second", NZDUSD=0.571)
    assert desk.fresh()["NZD", "USD"] == 0.57
    board = desk.at("02:16").fresh()
    assert (board["NZD", "USD"], board["GBP", "USD"]) == (0.571, 1.3)
    assert desk.at("03:16").fresh() == {}


def test_a_daily_feed_leaves_no_gap_while_another_is_fresh(brp, desk):
    brp.set(provider_order="one,two")
    brp.table("NZD,USD,0.57,2026-11-20", provider="one").succeeded()
    brp.table("NZD,USD,0.571,2026-11-23", provider="two").succeeded()
    assert desk.fresh()["NZD", "USD"] == 0.57
    desk.now = "2026-11-25T00:01:00Z"
    brp.set(now=desk.now)
    assert (desk.fresh()["NZD", "USD"], brp.rate("NZD/USD")) == (0.571, "0.57100000")


def test_a_frozen_vendor_gives_way_but_a_peg_is_not_frozen(desk):
    for step, time in enumerate(["00:15", "00:25", "00:35"]):
        desk.at(time).quote("first", NZDUSD=0.57, USDHKD=7.8).quote("second", NZDUSD=0.57 + step / 1000, USDHKD=7.8)
    providers = desk.fresh("provider_id")
    assert (providers["NZD", "USD"], providers["USD", "HKD"]) == ("second", "first")
    for time in ["00:45", "00:55", "01:05", "01:15"]:
        desk.at(time).quote("first", NZDUSD=0.57).quote("second", NZDUSD=0.572)
    assert desk.fresh()["NZD", "USD"] == 0.572, "a calm market does not thaw it"


def test_a_held_vendor_gives_way_and_alone_it_is_stale_after_two_held_quotes(desk):
    desk.quote("first", NZDUSD=0.57, GBPUSD=1.32).at("00:20").quote("second", NZDUSD=0.571)
    board = desk.quote("first", NZDUSD=0.7, GBPUSD=1.215).fresh()
    assert (board["NZD", "USD"], board["GBP", "USD"]) == (0.571, 1.32)
    assert set(desk.at("00:25").quote("first", GBPUSD=1.214).fresh()) == {("NZD", "USD"), ("USD", "NZD")}
    desk.brp("convert", "1", "GBP", "USD", "--provider", "first").failed("RATE_STALE")


def test_one_person_suspends_a_currency_at_once_and_two_resume_it(brp, desk, each_warehouse):
    brp.set(second_person="on")
    before = desk.quote("first", NZDUSD=0.57, GBPUSD=1.32).fresh()
    desk.postgres("UPDATE payments.fx_rates SET refresh_id = gen_random_uuid() WHERE base_currency = 'GBP'")
    brp("suspend", "gbp", "--reason", "a flash crash").succeeded()
    assert set(desk.in_postgres()) == {("NZD", "USD"), ("USD", "NZD")}
    assert "GBP is suspended" in brp("convert", "1", "NZD", "GBP").failed("RATE_NOT_FOUND").err
    assert [row["kind"] for row in brp.show("alerts")].count("fx_suspended") == 1
    assert "What is suspended is GBP" in brp("resume", "GBP/USD", "--reason", "calm again").out
    proposal = brp("resume", "GBP", "--reason", "calm again")
    assert ("GBP", "USD") not in desk.fresh()
    brp.approved(proposal)
    assert desk.fresh() == before


def test_a_three_per_cent_error_is_never_delivered_while_the_second_vendor_contradicts_it(brp, desk):
    desk.quote("first", NZDUSD=0.58, AUDUSD=0.66).quote("second", NZDUSD=0.5801, AUDUSD=0.66)
    for step, time in enumerate(["00:20", "00:25", "00:30"]):
        desk.at(time).quote("first", NZDUSD=0.5974 + step / 10_000, AUDUSD=0.66).quote("second", NZDUSD=0.5801)
        assert desk.fresh()["NZD", "USD"] == 0.5801
    assert [(hold["cause"], hold["rows_held"]) for hold in brp.show("holds")] == [("surprise", 3)]


def test_a_real_move_costs_one_interval_and_no_person(brp, desk, each_warehouse):
    assert desk.quote("first", NZDUSD=0.58).at("00:20").quote("first", NZDUSD=0.568).fresh()["NZD", "USD"] == 0.58
    assert desk.at("00:25").quote("first", NZDUSD=0.5675).fresh()["NZD", "USD"] == 0.5675
    (hold,) = brp.show("holds", "--all")
    assert (hold["status"], "next rate stays" in hold["decision_reason"]) == ("released", True)
    brp("retract", hold["decision_reason"].split()[-1], "--reason", "a cached reply").succeeded()
    assert brp.rate("NZD/USD", "--allow-stale") == "0.58000000"


def test_two_vendors_that_move_together_bear_each_other_out_at_once(brp, desk):
    desk.quote("first", NZDUSD=0.58).quote("second", NZDUSD=0.5801)
    assert desk.at("00:20").quote("first", NZDUSD=0.568).quote("second", NZDUSD=0.5683).fresh()["NZD", "USD"] == 0.568
    assert brp.show("holds") == []


def test_past_the_limit_a_feed_cannot_speak_for_itself(brp, desk):
    desk.quote("first", NZDUSD=0.58).at("00:20").quote("first", NZDUSD=0.54).at("00:25").quote("first", NZDUSD=0.5401)
    assert [(hold["cause"], hold["rows_held"]) for hold in brp.show("holds")] == [("jump", 2)]


def test_a_vendor_that_is_frozen_at_the_day_s_end_does_not_set_that_date_s_rate(brp, desk):
    for step, time in enumerate(["00:15", "00:25", "00:35"]):
        desk.at(time).quote("first", NZDUSD=0.57).quote("second", NZDUSD=0.57 + step / 1000)
    assert brp.rate("NZD/USD", "--on", "2026-11-24") == "0.57200000"


def test_a_frozen_vendor_does_not_keep_a_true_move_on_hold(brp, desk):
    for step, rate in enumerate([0.5801, 0.5682, 0.5684, 0.568, 0.5683, 0.5681]):
        desk.at(f"00:{15 + 5 * step}").quote("first", NZDUSD=0.58).quote("second", NZDUSD=rate)
    assert (desk.fresh()["NZD", "USD"], brp.show("holds")) == (0.5681, [])
