import os

import pytest

from tests.fixtures.files import MONDAY


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://u:hunter2@db.invalid/pay",
        "host=localhost,db.invalid password=hunter2",
        "host=localhost hostaddr=192.0.2.1",
        "postgresql://localhost/pay?host=db.invalid",
        "service=payments",
    ],
)
def test_local_refuses_a_database_on_another_machine(brp, dsn):
    brp.set(payments_dsn=dsn)
    assert "hunter2" not in brp.writeback().failed("ENV_UNSAFE").err


def test_local_refuses_a_host_that_comes_from_libpq_s_own_variables(brp):
    brp.set(payments_dsn="dbname=pay")
    os.environ["PGHOST"] = "db.invalid"
    brp.writeback().failed("ENV_UNSAFE")


def test_local_refuses_a_real_bus_before_it_writes(brp, postgres):
    brp.set(event_bus="bank-risk-platform-prod")
    del os.environ["AWS_ENDPOINT_URL"]
    brp.writeback("ecb", brp.file(MONDAY)).failed("ENV_UNSAFE")
    assert brp.delivered() == {}


def test_a_bus_is_refused_beside_an_embedded_target(brp, bus):
    assert "BRP_PAYMENTS_DSN" in brp.writeback().failed("ENV_UNSAFE").err


def test_outside_local_every_missing_setting_is_named_and_nothing_is_written(brp, aws):
    brp.set(env="prod", now=None)
    error = brp.writeback("ecb", brp.file(MONDAY)).failed("ENV_MISSING").err
    assert all(
        f"BRP_{name}" in error
        for name in ("SNOWFLAKE_ACCOUNT", "SNOWFLAKE_ROLE", "PROVIDER_ORDER", "PAYMENTS_DSN", "EVENT_BUS")
    )
    assert not (brp.folder / "home").exists()


def test_outside_local_duckdb_and_no_bus_can_be_chosen_and_local_data_is_not_served(brp, postgres):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    brp.set(
        env="uat",
        ssm="off",
        now=None,
        warehouse="duckdb",
        provider_order="ecb",
        event_bus="none",
        alert_topic_arn="none",
    )
    assert "no FX rate" in brp.writeback().failed("NO_FRESH_RATES").err


def test_the_clock_cannot_be_replaced_outside_local(brp):
    brp.set(env="prod", ssm="off")
    assert "BRP_NOW" in brp("show", "fx").failed("ENV_UNSAFE").err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("env", "production"),
        ("now", "2026-11-23T18:00"),
        ("required_pairs", "NZD"),
        ("payments_dsn", "hunter2"),
        ("payments_dsn", "postgresql://u:p@hunter2@localhost/pay"),
        ("payments_dsn", "postgresql://u:hunter2/p@localhost/pay"),
    ],
)
def test_a_faulty_setting_is_named_without_its_value(brp, name, value):
    brp.set(**{name: value})
    error = brp.writeback().failed("SETTING_INVALID").err
    assert f"BRP_{name.upper()}" in error
    assert "hunter2" not in error


def test_dotenv_is_read_and_the_environment_wins(brp):
    brp.file("BRP_CURRENCIES=eur, nzd\nBRP_NOW=2001-01-01T00:00:00Z\n", ".env")
    assert "1 stored, 2 rejected" in brp("ingest", "ecb", brp.file(MONDAY)).succeeded().out


@pytest.mark.parametrize("line", ['BRP_PAYMENTS_DSN="hunter2', "BRP_PAYMENTS_DSN: hunter2", "hunter2", "A=hunter2\0"])
def test_a_line_of_dotenv_that_is_not_a_setting_is_refused_by_its_number(brp, line):
    brp.file(f"# settings\nBRP_CURRENCIES='eur'\n\n{line}\n", ".env")
    error = brp("show", "fx").failed("SETTING_INVALID").err
    assert ("line 4 of" in error, "hunter2" in error) == (True, False)


def test_a_flow_refuses_such_a_line_with_no_traceback(brp):
    brp.file('BRP_ENV="prod\n', ".env")
    assert "line 1 of" in brp.process("-m", "flows.fx_writeback").failed("SETTING_INVALID").err


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("BRP_PAYMENT_DSN", "BRP_PAYMENTS_DSN"),
        ("BRP_EVN", "BRP_ENV"),
        ("BRP_HOEM", "BRP_HOME"),
        ("BRP_EBC_URL", "BRP_ECB_URL"),
        ("BRP_RBNZB2_URL", "BRP_RBNZ_B2_URL"),
        ("BRP_SNOWFLAK_URL", "BRP_SNOWFLAKE_URL"),
        ("brp_env", "BRP_ENV"),
    ],
)
def test_a_misspelt_name_is_refused_with_the_nearest_real_one(brp, slip, meant):
    brp.file(f"{slip}=local\n", ".env")
    for result in (brp("show", "fx"), brp("ingest", "ecb", brp.file(MONDAY)), brp.writeback()):
        assert f"{slip} is not a setting, but {meant} is" in result.failed("SETTING_INVALID").err
    assert not (brp.folder / "home").exists()


@pytest.mark.parametrize("name", ["bus", "payments_password", "table_url", "acme_url"])
def test_so_is_any_other_name_that_is_like_a_setting_unless_it_is_empty(brp, name):
    brp.set(**{name: "{}"})
    brp("show", "fx").failed("SETTING_INVALID")
    brp.set(**{name: None})
    brp("show", "fx").succeeded()


def test_the_addresses_of_sources_and_the_names_for_tests_are_accepted(brp):
    brp.set(providers=brp.file('[acme-fx]\ndataset = "fx_spot"\n'), real_files="data", test_snowflake_user="me")
    brp.set(**{f"{name}_url": "http://127.0.0.1:9" for name in ("acme_fx", "rba_f1", "bis", "nzfma", "map")})
    brp("show", "fx").succeeded()
    brp.set(acme_url="http://127.0.0.1:9")
    assert "but BRP_ACME_FX_URL is" in brp("show", "fx").failed("SETTING_INVALID").err
