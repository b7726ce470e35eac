import pytest

from brp.sources.request import LoadRequest
from tests.fixtures.aws import check_schema
from tests.fixtures.files import FRIDAY, MONDAY, as_csv, rba_fx


@pytest.fixture(params=["embedded", "postgres"])
def either_target(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")


def test_a_real_file_reaches_postgres_and_the_bus_once(brp, each_warehouse, postgres, bus, real_files):
    file = real_files / "ecb/eurofxref_2026-11-23.csv"
    assert "0.54479805" in brp.writeback("ecb", file).succeeded().out
    rows = "SELECT base_currency || quote_currency, mid_rate::text, is_derived, refresh_id::text FROM payments.fx_rates"
    written = {pair: rest for pair, *rest in postgres(rows)}
    (event,) = bus.take()
    refresh_id = event["detail"]["refresh_id"]
    assert (written["EURNZD"], written["NZDUSD"]) == (
        ["2.00790000", False, refresh_id],
        ["0.54479805", True, refresh_id],
    )
    assert (event["source"], event["detail-type"]) == ("bank.risk-platform", "market_rates_updated")
    assert len(event["detail"]["pairs_updated"]) == len(written)

    for again in (file, brp.file(FRIDAY)):
        assert "No change" in brp.writeback("ecb", again).succeeded().out
    assert {pair: rest for pair, *rest in postgres(rows)} == written
    assert bus.take() == []


def test_each_provider_has_its_own_event_of_only_what_changed(brp, either_target):
    brp.table("NZD,USD,0.55,2026-11-23", provider="a").succeeded()
    brp.table("AUD,GBP,0.5,2026-11-23", "AUD,CAD,0.9,2026-11-23", provider="b").succeeded()
    brp.writeback().succeeded()
    brp.table("NZD,USD,0.56,2026-11-23", provider="a").succeeded()
    brp.writeback().succeeded()
    events = brp.show("events")
    assert [(e["detail"]["provider_id"], e["detail"]["pairs_updated"][0]["mid_rate"]) for e in events] == [
        ("a", "0.56000000"),
        ("b", "0.90000000"),
        ("a", "0.55000000"),
    ]
    for event in events:
        check_schema(event["detail_type"], event["detail"])
        assert event["delivered_at"] is None
    assert brp.sql("SELECT SUM(row_count) FROM market.v_writeback_log") == [(2 + 4 + 2,)]


def test_a_stale_rate_is_not_written_and_no_fresh_rate_fails_the_run(brp, either_target):
    brp.table("NZD,USD,0.55,2026-11-23", "NZD,GBP,0.4,2026-11-02").succeeded()
    assert "MISSING" in brp.writeback().succeeded().out
    assert set(brp.delivered()) == {"NZD/USD", "USD/NZD"}
    brp.set(now="2026-11-30T00:00:00Z")
    assert "STALE" in brp.writeback().failed("NO_FRESH_RATES").out
    assert set(brp.delivered()) == {"NZD/USD", "USD/NZD"}


def test_a_retraction_restores_the_older_rate_and_removes_what_has_none(brp, either_target):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    wrong = brp.table("NZD,USD,0.56,2026-11-23", "NZD,GBP,0.4,2026-11-23").succeeded()
    brp.writeback().succeeded()
    brp("retract", wrong.run_id, "--reason", "wrong file").succeeded()
    brp.writeback().succeeded()
    assert brp.delivered() == {"NZD/USD": "0.55000000", "USD/NZD": "1.81818182"}
    assert len(brp.show("events")[0]["detail"]["pairs_removed"]) == 2


@pytest.mark.slow
def test_retracting_the_only_load_empties_the_table_although_the_run_fails(brp, either_target):
    load = brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    brp("retract", load.run_id, "--reason", "wrong file").succeeded()
    brp.writeback().failed("NO_FRESH_RATES")
    assert brp.delivered() == {}


@pytest.mark.slow
def test_a_better_provider_s_return_replaces_a_newer_rate(brp, either_target):
    brp.set(provider_order="best,other")
    brp.table("NZD,USD,0.56,2026-11-23", provider="other").succeeded()
    brp.writeback().succeeded()
    brp.table("NZD,USD,0.55,2026-11-20", provider="best").succeeded()
    brp.writeback().succeeded()
    assert brp.delivered()["NZD/USD"] == "0.55000000"


def test_a_failing_source_does_not_stop_the_others_but_fails_the_run(brp, web):
    web.answers = [lambda request: as_csv(rba_fx()) if request.path == "/rba" else (403, "")]
    brp.set(fx_sources="ecb, RBA", ecb_url=web.url, rba_url=f"{web.url}/rba")
    brp.writeback().failed("SOURCE_REFUSED")
    assert brp.delivered()["AUD/NZD"] == "1.07190000"


def test_nor_does_a_misspelt_one(brp, web):
    web.answers = [MONDAY]
    brp.set(fx_sources="rbz,ecb", ecb_url=web.url)
    assert "BRP_FX_SOURCES" in brp.writeback().failed("SETTING_INVALID").err
    assert brp.delivered()["EUR/NZD"] == "2.00790000"


def test_every_failure_of_a_run_is_printed(brp):
    result = brp.flow("fx_writeback", sources=[LoadRequest(source="ecb", files=["absent", brp.file("")])])
    assert [line.partition(":")[0] for line in result.err.splitlines()] == [
        "FILE_UNREADABLE",
        "FILE_UNRECOGNISED",
        "NO_FRESH_RATES",
    ]


def test_rows_that_fail_the_first_gate_are_not_stored(brp, monkeypatch):
    monkeypatch.setattr("brp.datasets.fx_rules.pair_rules", lambda context: [])
    brp.table("NZD,USD,0.55,2026-11-23", "NZD,NZD,1,2026-11-23").failed("QUALITY_GATE_FAILED")
    assert brp.sql("SELECT COUNT(*) FROM market_raw.fx_spot") == [(0,)]


def test_rows_that_fail_the_second_gate_are_not_delivered(brp, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("brp.datasets.fx_rules.pair_rules", lambda context: [])
        patch.setattr("expectations.check_rates", lambda *_: ())
        brp.table("NZD,QQQ,0.55,2026-11-23").succeeded()
    brp.writeback().failed("QUALITY_GATE_FAILED")
    assert brp.delivered() == {}


def test_the_first_run_replays_the_sample_and_can_be_repeated(brp):
    brp.set(now=None)
    first, second = brp.writeback().succeeded(), brp.writeback().succeeded()
    assert "bundled sample" in first.out
    assert "--source ecb" in first.out
    assert "No change" in second.out
    assert brp.delivered()["EUR/NZD"] == "1.99680000"


def test_the_sample_is_shown_as_stale_and_converts_nothing_unless_asked(brp):
    brp.writeback().succeeded()
    brp.set(now="2026-12-05T00:00Z")
    assert [(row["mid_rate"], row["is_stale"]) for row in brp.show("fx", "NZD/USD")] == [("0.55038061", True)]
    brp("convert", "100", "NZD", "USD").failed("RATE_STALE")


def test_the_sample_gives_way_to_the_user_s_own_data(brp):
    brp.writeback().succeeded()
    brp.table("NZD,USD,0.55,2026-11-19").succeeded()
    assert "sample" not in brp.writeback().succeeded().out
    assert set(brp.delivered()) == {"NZD/USD", "USD/NZD"}


def test_the_sample_never_reaches_a_real_database(brp, postgres):
    brp.set(payments_dsn=None, credit_dsn=None)
    brp.writeback().succeeded()
    brp.set(payments_dsn=postgres.dsn)
    brp.writeback().failed("NO_FRESH_RATES")
    assert brp.delivered() == {}
