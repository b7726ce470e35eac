"""Behaviour that Snowflake's documentation describes, and that the stand-in follows."""

import re
from pathlib import Path

import pytest
from snowflake.connector.cursor import SnowflakeCursor
from snowflake.connector.vendored.requests import ConnectionError

from brp.bootstrap import bootstrap
from brp.core.errors import TransientError
from tests.fixtures.snowflake import REAL_SNOWFLAKE

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(REAL_SNOWFLAKE), reason="needs the stand-in's record")]
POSTINGS = "posting_id,customer_id,description,amount\nposting-71,customer-72,COUNTDOWN PONSONBY,12.34\np2,c2,\\N,5\n"


def test_no_customer_data_is_bound_or_left_on_the_stage(brp, snowflake):
    snowflake.fail_once("COPY INTO", "100072")
    brp("categories", "post", brp.file(POSTINGS)).failed("SNOWFLAKE_QUERY_FAILED")
    assert snowflake.record["staged"] == []

    brp("categories", "post", brp.file(POSTINGS)).succeeded()
    assert "Categorised 2 postings" in brp.flow("categorise").succeeded().out
    brp("categories", "correct", "posting-71", "EATING_OUT/CAFE").succeeded()
    assert "1 correction" in brp.flow("categorise").succeeded().out
    history = " ".join([*snowflake.record["bound"], *snowflake.record["statements"]])
    assert [text for text in ("posting-71", "customer-72", "PONSONBY", "12.34") if text in history] == []
    assert snowflake("SELECT description FROM risk_customer.postings WHERE posting_id = 'p2'") == [("\\N",)]


@pytest.mark.parametrize(("code", "status"), [("000603", 0), ("000627", 0), ("002724", 0), ("001003", 1)])
def test_only_a_recoverable_error_is_tried_again(brp, snowflake, code, status):
    snowflake.fail_once("INSERT ALL", code)
    assert brp.table("NZD,USD,0.55,2026-11-23").status == status


def test_a_result_that_cannot_be_downloaded_is_a_named_and_passing_failure(snowflake, monkeypatch):
    def fail(cursor):
        raise ConnectionError("https://bucket/chunk?signature=s3cret")

    monkeypatch.setattr(SnowflakeCursor, "fetchall", fail)
    with pytest.raises(TransientError) as caught, bootstrap().warehouse.reading() as session:
        session.run("SELECT 1")
    assert ("SNOWFLAKE_QUERY_FAILED" in str(caught.value), "s3cret" in str(caught.value)) == (True, False)


def test_every_session_pins_how_times_are_cast_to_text(brp, snowflake):
    brp.show("fx")
    login = snowflake.record["logins"][-1]
    assert {login[f"TIMESTAMP{kind}_OUTPUT_FORMAT"] for kind in ("", "_LTZ", "_TZ")} == {
        "YYYY-MM-DD HH24:MI:SS.FF3 TZHTZM"
    }
    assert (login["TIMESTAMP_NTZ_OUTPUT_FORMAT"], login["DATE_OUTPUT_FORMAT"]) == (
        "YYYY-MM-DD HH24:MI:SS.FF3",
        "YYYY-MM-DD",
    )


def test_a_file_is_uploaded_outside_a_transaction_that_has_begun(snowflake):
    with bootstrap().warehouse.writing() as session:
        session.append("hold_causes", [{"hold_id": "first", "cause": "jump"}])
        assert session.value("SELECT COUNT(*) FROM market_raw.hold_causes") == 1
        session.append("hold_causes", [{"hold_id": str(number), "cause": "jump"} for number in range(6_000)])
    assert snowflake("SELECT COUNT(*) FROM market_raw.hold_causes") == [(6_001,)]


def test_the_account_s_script_allows_recovery_and_limits_the_cost():
    script = " ".join((Path(__file__).parents[2] / "infra/snowflake_account.sql").read_text().split())
    warehouse = re.search("CREATE WAREHOUSE .*?;", script)[0]
    for option in ("GENERATION = '1'", "ENABLE_QUERY_ACCELERATION = FALSE", "RESOURCE_MONITOR ="):
        assert option in warehouse
    assert "GRANT CREATE DATABASE ON ACCOUNT TO ROLE brp_prod_owner" in script
    assert int(re.search(r"DATA_RETENTION_TIME_IN_DAYS = (\d+)", script)[1]) > 4
