"""A provider's table as a source."""

import duckdb
import pytest

MAPPING = """
[vendor]
dataset = "fx_spot"
table = "shared.fx"
columns = { pair = "ccy pair", mid_rate = "px", valid_at = "day" }
"""


@pytest.fixture
def share(brp, each_warehouse):
    """Runs SQL as the provider."""

    def run(sql):
        if each_warehouse:
            return each_warehouse(sql)
        (brp.folder / "home").mkdir(exist_ok=True)
        with duckdb.connect(brp.folder / "home/warehouse.duckdb") as connection:
            return connection.execute(sql)

    run("CREATE SCHEMA shared")
    run('CREATE TABLE shared.fx ("Ccy Pair" VARCHAR, px DOUBLE, day DATE, loaded_at TIMESTAMP)')
    run(
        "INSERT INTO shared.fx VALUES ('NZDUSD', 0.55, '2026-10-01', '2026-10-01'), "
        "('NZDUSD', 0.5448, '2026-11-20', '2026-11-20')"
    )
    brp.set(providers=brp.file(MAPPING))
    if each_warehouse:
        each_warehouse(f"GRANT USAGE ON SCHEMA shared TO ROLE {each_warehouse.settings['role']}")
        each_warehouse(f"GRANT SELECT ON TABLE shared.fx TO ROLE {each_warehouse.settings['role']}")
    return run


def copy(brp):
    return brp("ingest", "vendor").succeeded().out


@pytest.mark.slow
def test_each_run_copies_what_is_new_late_or_corrected_even_back_again(brp, share):
    assert "2 stored" in copy(brp)
    assert "0 stored, 1 unchanged" in copy(brp)
    for rate in ("0.545", "0.5448"):
        share(f"UPDATE shared.fx SET px = {rate} WHERE day = '2026-11-20'")
        assert "1 stored" in copy(brp)
    assert brp.rate("NZD/USD") == "0.54480000"
    share("INSERT INTO shared.fx VALUES ('NZDUSD', 0.546, '2026-11-18', NULL), ('NZDUSD', 0.5, '2062-11-23', NULL)")
    assert "1 stored, 1 unchanged, 1 rejected" in copy(brp)
    share("INSERT INTO shared.fx VALUES ('NZDUSD', 0.547, '2026-11-23', NULL)")
    copy(brp)
    assert brp.rate("NZD/USD") == "0.54700000"


def test_with_changed_at_a_correction_of_any_age_is_caught_and_the_last_wins(brp, share):
    brp.set(providers=brp.file(MAPPING + 'changed_at = "loaded_at"\n'))
    copy(brp)
    share(
        "INSERT INTO shared.fx VALUES ('NZDUSD', 0.551, '2026-10-01', '2026-11-22'), "
        "('NZDUSD', 0.552, '2026-10-01', '2026-11-23')"
    )
    assert "1 stored, 1 unchanged" in copy(brp)
    assert brp.rate("NZD/USD", "--on", "2026-10-01") == "0.55200000"


def test_a_wrong_column_or_table_is_named(brp, share):
    brp.set(providers=brp.file(MAPPING.replace('"px"', '"mid"')))
    assert "no one column mid" in brp("ingest", "vendor").failed("MAPPING_INVALID").err
    brp.set(providers=brp.file(MAPPING.replace("shared.fx", "shared.absent")))
    brp("ingest", "vendor").failed("SOURCE_REFUSED")
    brp.set(providers=brp.file(MAPPING.replace("shared.fx", "shared.fx; SELECT 1")))
    brp("ingest", "vendor").failed("MAPPING_INVALID")


def test_a_retracted_rate_stays_out_until_the_provider_changes_it(brp, share):
    brp("retract", brp("ingest", "vendor").run_id, "--reason", "wrong").succeeded()
    share("INSERT INTO shared.fx VALUES ('AUDUSD', 0.66, '2026-11-23', NULL)")
    assert "1 stored, 2 skipped" in copy(brp)
    share("UPDATE shared.fx SET px = 0.545 WHERE day = '2026-11-20'")
    copy(brp)
    assert brp.rate("NZD/USD") == "0.54500000"


def test_since_goes_by_the_rate_s_own_date(brp, share):
    share("UPDATE shared.fx SET loaded_at = '2026-11-23'")
    brp.set(providers=brp.file(MAPPING + 'changed_at = "loaded_at"\nsince = 2026-11-01\n'))
    assert "1 stored\n" in copy(brp)
    share("DELETE FROM shared.fx")
    assert "no rows to copy" in brp("ingest", "vendor").failed("NO_GOOD_ROWS").err


def test_a_unit_column_that_the_mapping_does_not_name_is_copied_and_honoured(brp, share):
    share("ALTER TABLE shared.fx ADD COLUMN unit INTEGER")
    share("INSERT INTO shared.fx VALUES ('JPYNZD', 1.15, '2026-11-20', '2026-11-20', 100)")
    assert "3 stored" in copy(brp)
    assert (brp.rate("JPY/NZD"), brp.rate("NZD/USD")) == ("0.01150000", "0.54480000")
