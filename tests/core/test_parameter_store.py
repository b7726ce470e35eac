import os

import pytest

from brp.bootstrap import read_settings


@pytest.mark.slow
def test_settings_come_from_the_store_and_the_environment_wins(brp, bank, postgres):
    bank.set(nzfma_url="http://127.0.0.1:9/bkbm?key=hunter2")
    brp.set(provider_order="ecb")
    settings = read_settings()
    assert (settings.event_bus, settings.provider_order) == (bank.bus.name, ("ecb",))
    assert settings.address_of("nzfma").endswith("hunter2")
    assert "hunter2" not in repr(settings)
    assert brp.sql("SELECT current_database()", "--db", "payments") == [(postgres.name,)]


def test_local_never_asks_the_store(brp, bank):
    brp.set(env="local")
    assert read_settings().event_bus is None


def test_a_login_of_one_s_own_is_not_lent_the_service_s_passphrase(brp, bank):
    bank.set(snowflake_private_key='{"user": "worker", "private_key": "k", "passphrase": "p"}')
    assert read_settings().snowflake_user == "worker"
    brp.set(snowflake_private_key_file="mine.p8")
    settings = read_settings()
    assert (settings.snowflake_user, settings.snowflake_private_key_passphrase) == (None, None)


def test_a_store_that_cannot_be_read_stops_the_run_unless_it_is_switched_off(brp, bank):
    bank.set(fx_source="ecb")
    assert "settings/BRP_FX_SOURCE is no setting" in brp("show", "fx").failed("SSM_PARAM_READ_FAILED").err
    os.environ["AWS_ENDPOINT_URL"] = "http://127.0.0.1:9"
    assert "SSM_PARAM_READ_FAILED" in brp("show", "fx").failed("ENV_MISSING").err
    brp.set(warehouse="duckdb", provider_order="ecb")
    brp("show", "fx").failed("SSM_PARAM_READ_FAILED")
    brp.set(ssm="off")
    assert brp.show("fx") == []


def test_a_secret_that_cannot_be_read_stops_only_what_needs_it(brp, bank):
    bank.put("secrets/credit/rates-writeback-arn", "absent")
    brp.writeback().failed("NO_FRESH_RATES")
    assert "credit/rates-writeback-arn" in brp.flow("swap_writeback").failed("SSM_PARAM_READ_FAILED").err


@pytest.mark.slow
def test_prod_with_settings_missing_names_them_all_and_writes_nothing(brp, aws):
    brp.set(env="prod", now=None)
    os.environ["HOME"] = str(brp.folder)
    del os.environ["PREFECT_HOME"]
    error = brp.process("-m", "flows.fx_writeback").failed("ENV_MISSING").err
    assert all(f"BRP_{name}" in error for name in ("SNOWFLAKE_ACCOUNT", "PROVIDER_ORDER", "PAYMENTS_DSN", "EVENT_BUS"))
    assert [path for path in brp.folder.rglob("*") if path.is_file()] == []


@pytest.mark.slow
@pytest.mark.parametrize("false", ["off", "OFF", "no", "n", "f", "False", "0"])
def test_every_spelling_of_false_is_false(brp, bank, false):
    bank.set(snowflake_private_key='{"user": "worker", "private_key": "k"}')
    brp.set(snowflake_personal=false)
    assert (read_settings().snowflake_personal, read_settings().snowflake_user) == (False, "worker")
    brp.set(ssm=false)
    assert (read_settings().ssm, read_settings().event_bus) == (False, None)


def test_a_misspelt_address_in_the_store_is_refused(brp, bank):
    bank.set(ebc_url="http://127.0.0.1:9")
    assert "BRP_EBC_URL is not a setting, but BRP_ECB_URL is" in brp("show", "fx").failed("SETTING_INVALID").err
