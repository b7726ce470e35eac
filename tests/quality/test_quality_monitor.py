import duckdb
import pytest

from tests.fixtures.files import FRIDAY, MONDAY, ecb_csv


def monitor(brp):
    return brp.flow("quality_monitor").succeeded()


def halted(brp):
    return [name for (name,) in brp.sql("SELECT dataset FROM governance_meta.v_quality_scores WHERE halt_required")]


def breaks(brp):
    return sorted((row["break_type"], row["subject"]) for row in brp.show("breaks"))


def alerts(brp):
    return [alert["kind"] for alert in reversed(brp.show("alerts"))]


@pytest.mark.slow
def test_stale_data_halts_and_alerts_once_and_the_load_that_cures_it_goes_through(brp):
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    assert "never run" in brp("gate", "fx_spot").failed("HALT_REQUIRED").err
    monitor(brp)
    assert (brp("gate", "fx_spot").status, brp("gate", "swap_curve").status, brp("gate", "absent").status) == (0, 0, 2)

    brp.set(now="2026-11-24T18:00:00Z")
    assert ("last ran" in brp("gate", "fx_spot").failed("HALT_REQUIRED").err, halted(brp)) == (True, ["fx_spot"])
    for _ in range(2):
        monitor(brp)
    assert "NZD/USD" in brp("gate", "fx_spot").failed("HALT_REQUIRED").err
    assert brp.sql("SELECT quality_score FROM governance_meta.v_quality_scores WHERE dataset = 'fx_spot'") == [
        ("0.9412",)
    ]

    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    monitor(brp)
    assert (brp("gate", "fx_spot").status, alerts(brp)) == (0, ["quality_breach", "quality_recovered"])
    summary = "SELECT summary_date, quality_score, lowest_quality_score, halt_count"
    assert sorted(brp.sql(f"{summary} FROM governance_meta.daily_quality_summary")) == [
        ("2026-11-24", "1.0000", "1.0000", 0),
        ("2026-11-25", "1.0000", "0.9412", 2),
    ]
    assert "fresh" in "".join(page.read_text() for page in (brp.folder / "home/data_docs/validations").rglob("*.html"))


def test_a_withdrawn_currency_or_an_unused_dataset_halts_nothing(brp):
    brp("ingest", "ecb", brp.file("Date,USD,CYP,\n2007-12-31,1.4721,0.585274,\n"), brp.file(MONDAY)).succeeded()
    monitor(brp)
    assert (halted(brp), alerts(brp)) == ([], [])


@pytest.mark.slow
def test_a_recent_gap_on_the_publisher_s_calendar_halts_until_it_is_filled(brp):
    brp("ingest", "ecb", brp.file(MONDAY + "2026-11-19,1.0992,1.989,1.6378,\n")).succeeded()
    brp.swaps("NZ,2Y,2026-11-19,3", "NZ,2Y,2026-11-23,3", "AU,2Y,2026-11-20,4", "AU,2Y,2026-11-23,4").succeeded()
    assert "swap_curve fails the check that no recent publication day is missing (not so for NZ)" in monitor(brp).out
    assert sorted(halted(brp)) == ["fx_spot", "swap_curve"]
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    brp.set(unmonitored="nz")
    monitor(brp)
    assert halted(brp) == []


def test_the_threshold_is_versioned(brp, each_warehouse):
    brp.set(now=None)
    brp.swaps("NZ,2Y,2020-11-19,3").succeeded()
    monitor(brp)
    assert halted(brp) == ["swap_curve"]
    brp("config", "fr_226_quality_threshold", "0.9", "--reason", "agreed").succeeded()
    versions = "SELECT config_value, effective_to IS NULL FROM governance_meta.config WHERE config_key LIKE '%226%'"
    assert (halted(brp), sorted(brp.sql(versions))) == ([], [("0.90000000", True), ("0.98000000", False)])
    assert brp.sql("SELECT dataset, halt_count FROM governance_meta.daily_quality_summary") == [("swap_curve", 1)]
    brp("config", "fr_226_quality_threshold", "98", "--reason", "x").failed("USAGE", 2)


@pytest.mark.slow
def test_a_row_edited_by_hand_is_a_break_until_the_next_write_back_mends_it(brp, each_warehouse, postgres):
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    edit = "UPDATE payments.fx_rates SET {} WHERE base_currency = 'EUR' AND quote_currency = '{}';"
    postgres(
        edit.format("mid_rate = mid_rate + 0.0001", "USD")
        + edit.format("mid_rate = 2.0081", "NZD")
        + edit.format("quote_currency = 'FJD'", "AUD")
    )
    for _ in range(2):
        monitor(brp)
    assert breaks(brp) == [("different", "EUR/NZD"), ("extra", "EUR/FJD"), ("missing", "EUR/AUD")]
    assert alerts(brp) == ["breaks_opened"]
    brp.writeback().succeeded()
    monitor(brp)
    assert (breaks(brp), brp.delivered()["EUR/NZD"]) == ([], "2.00790000")
    assert brp.sql("SELECT DISTINCT status FROM governance_meta.reconciliation_breaks") == [("closed",)]


def test_a_write_back_that_is_on_its_way_is_no_break_until_it_is_late(brp, each_warehouse):
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    brp.table("NZD,USD,0.546,2026-11-23T17:00Z").succeeded()
    assert "a write-back is on its way" in brp.flow("quality_monitor").succeeded().out
    assert breaks(brp) == []

    brp.set(now="2026-11-23T18:11:00Z")
    brp.table("NZD,USD,0.547,2026-11-23T18:10Z").succeeded()  # A later change does not start the clock again.
    monitor(brp)
    assert ("different", "NZD/USD") in breaks(brp)


def test_a_database_that_is_down_fails_the_run_but_not_the_scores(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    brp.set(payments_dsn="postgresql://127.0.0.1:9/absent")
    brp.flow("quality_monitor").failed("TARGET_UNAVAILABLE")
    brp("gate", "fx_spot").succeeded()


@pytest.mark.slow
def test_the_gate_halts_when_it_sees_no_warehouse_or_no_provider_is_served(brp, each_warehouse):
    assert "warehouse is empty" in brp("gate", "swap_curve").failed("HALT_REQUIRED").err
    monitor(brp)
    brp("gate", "swap_curve").succeeded()
    brp.set(provider_order="dsek")
    brp.swaps("NZ,2Y,2026-11-23,3").succeeded()
    brp("gate", "swap_curve").failed("HALT_REQUIRED")
    monitor(brp)
    assert "`brp order` leaves out desk" in brp("gate", "swap_curve").failed("HALT_REQUIRED").err
    assert alerts(brp) == ["quality_breach"]
    brp.set(unmonitored="swap_curve")
    monitor(brp)
    brp("gate", "swap_curve").succeeded()


def test_providers_that_disagree_and_a_feed_that_stands_still_are_breaks(brp):
    brp("ingest", "ecb", brp.file(ecb_csv("2026-11-23,1.1,2,1.6"))).succeeded()
    brp.set(providers=brp.file('[live]\ndataset = "fx_spot"\ncadence = "intraday"\n'))
    rows = ["NZDUSD,0.5506,13:19", "USDEUR,0.9095,13:15", "AUDUSD,0.6875,13:21"]
    rows += [f"{quote},{at}" for quote in ("NZDUSD,0.55", "USDHKD,7.8") for at in ("17:20", "17:35", "17:50")]
    rows += ["AUDUSD,0.69,17:50"]
    content = "".join(f"{row[:-5]}2026-11-23T{row[-5:]}Z\n" for row in rows)
    brp("ingest", "live", brp.file("pair,rate,timestamp\n" + content)).succeeded()
    monitor(brp)
    assert breaks(brp) == [
        ("divergence", "EUR/NZD ecb live"),
        ("divergence", "NZD/USD ecb live"),
        ("frozen", "NZD/USD live"),
    ]


TABLES = """
[costs]
table = "metering.costs"
not_null = ["account"]
unique = ["account", "day"]
ranges = { usd = { min = 0.1 } }
formats = { account = "[0-9]{3}" }
fresh_within_hours = { day = 48 }
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "failed"),
    [
        ("('123', '2026-11-23', 0.1)", []),
        ("(NULL, '2026-11-23', 0.09)", ["account is filled", "usd is in its range"]),
        (
            "('SECRET1', '2026-11-20', 1), ('SECRET1', '2026-11-20', NULL)",
            [
                "account has its format",
                "no two rows share account, day",
                "the newest day of each account is under 48 hours old",
            ],
        ),
        (
            "('123', '2026-11-23', 1), ('123', '2026-10-01', 1), ('456', '2026-10-23', 1)",
            ["the newest day of each account is under 48 hours old"],
        ),
        ("('123', '2026-11-23', 1), ('123', '2026-10-01', 1)", []),
        (
            "('123', '2062-11-23', 1), ('123', '2026-10-01', 1)",
            ["the newest day of each account is under 48 hours old"],
        ),
    ],
)
def test_any_table_can_be_registered_and_none_of_its_values_shows(brp, rows, failed):
    brp.set(monitored_tables=brp.file(TABLES))
    monitor(brp)
    assert breaks(brp) == [("failed_check", "the table can be read")]
    with duckdb.connect(brp.folder / "home/warehouse.duckdb") as connection:
        connection.execute(
            "CREATE SCHEMA metering; CREATE TABLE metering.costs (Account text, day date, usd decimal(9, 2))"
        )
        connection.execute(f"INSERT INTO metering.costs VALUES {rows}")
    monitor(brp)
    assert ([name for _, name in breaks(brp)], brp("gate", "costs").status) == (failed, bool(failed))
    assert not any("SECRET1" in page.read_text() for page in (brp.folder / "home/data_docs").rglob("*.html"))
