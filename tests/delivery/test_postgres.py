from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from brp.delivery.declared import MIRRORS
from brp.delivery.targets import reference_ddl
from flows.fx_writeback import fx_writeback
from tests.fixtures.files import FRIDAY, MONDAY
from tests.fixtures.postgres import PASSWORD, Database
from tests.fixtures.web import free_port

ROWS = "SELECT base_currency, quote_currency, mid_rate, bid_rate, valid_at FROM payments.fx_rates ORDER BY 1, 2"


@pytest.fixture(autouse=True)
def loaded(brp, postgres):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE payments.fx_rates SET mid_rate = 9 WHERE quote_currency = 'USD'",
        "UPDATE payments.fx_rates SET mid_rate = 'NaN', bid_rate = 1, valid_at = 'infinity'",
        "UPDATE payments.fx_rates SET valid_at = valid_at + interval '1 hour'",
        "UPDATE payments.fx_rates SET valid_at = '2999-01-01', refresh_id = gen_random_uuid()",
        "TRUNCATE payments.fx_rates",
    ],
)
def test_an_edited_or_restored_table_heals(brp, postgres, edit):
    brp.writeback().succeeded()
    right = postgres(ROWS)
    postgres(edit)
    brp.writeback().succeeded()
    assert postgres(ROWS) == right
    assert len(brp.show("events")) == 2


def test_a_warehouse_that_knows_less_does_not_replace_newer_rows(brp, postgres):
    brp.writeback().succeeded()
    newer = postgres(ROWS)
    brp.set(home=brp.folder / "restored")
    assert "newer rows" in brp.writeback("ecb", brp.file(FRIDAY)).succeeded().out
    assert postgres(ROWS) == newer


def test_a_missing_table_is_named_and_not_created(brp, postgres):
    postgres("DROP SCHEMA payments CASCADE")
    assert "brp ddl" in brp.writeback().failed("TARGET_TABLE_MISSING").err
    assert postgres("SELECT to_regclass('payments.fx_rates')") == [(None,)]
    postgres(brp("ddl", "payments").succeeded().out)
    brp.writeback().succeeded()


@pytest.mark.parametrize(
    "change",
    [
        "DROP COLUMN stale_after",
        "DROP CONSTRAINT fx_rates_pkey",
        "ALTER mid_rate TYPE numeric(18, 4)",
        "ALTER valid_at TYPE timestamp",
        "ADD CHECK (base_currency <> 'USD')",
    ],
)
def test_a_table_that_cannot_hold_every_rate_exactly_gets_none_and_no_event(brp, postgres, change):
    postgres(f"ALTER TABLE payments.fx_rates {change}")
    brp.writeback().failed("TARGET_TABLE_MISMATCH")
    assert brp.delivered() == {}
    assert brp.show("events") == []


def test_a_wrong_password_is_refused_and_never_shown(brp, postgres):
    brp.set(payments_dsn=postgres.dsn.replace(PASSWORD, "hunter2"))
    assert "hunter2" not in str(brp.writeback().failed("TARGET_REFUSED"))


def test_a_database_that_is_down_is_written_by_the_next_run(brp, postgres):
    brp.set(payments_dsn=f"postgresql://bank@127.0.0.1:{free_port()}/pay")
    brp.writeback().failed("TARGET_UNAVAILABLE")
    brp.set(payments_dsn=postgres.dsn)
    brp.writeback().succeeded()
    assert brp.delivered()["EUR/NZD"] == "2.00790000"


def run_at_once(count):
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda _: fx_writeback.fn(), range(count)))


def test_runs_at_once_write_and_announce_once(brp, postgres, bus):
    postgres(f"ALTER DATABASE {postgres.name} SET default_transaction_isolation = 'repeatable read'")
    run_at_once(4)
    (event,) = bus.take()
    assert postgres("SELECT DISTINCT refresh_id::text FROM payments.fx_rates") == [(event["detail"]["refresh_id"],)]


@pytest.mark.slow
def test_nothing_is_left_on_a_pooled_connection(brp, pooled):
    run_at_once(3)
    assert len(brp.show("events")) == 1
    with psycopg.connect(pooled) as connection:
        left = connection.execute(
            "SELECT current_setting('TimeZone'), current_setting('statement_timeout'), "
            "(SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory'), (SELECT COUNT(*) FROM pg_prepared_statements)"
        )
        assert left.fetchone() == ("America/Los_Angeles", "0", 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM payments.fx_rates",
        "COMMIT; DELETE FROM payments.fx_rates",
        "SELECT 1; COMMIT; DELETE FROM payments.fx_rates",
        "WITH gone AS (DELETE FROM payments.fx_rates RETURNING 1) SELECT * FROM gone",
    ],
)
def test_brp_sql_cannot_change_a_consumer_s_table(brp, query):
    brp.writeback().succeeded()
    assert brp("sql", query, "--db", "payments").status == 1
    assert len(brp.delivered()) == 11


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_the_database_may_have_any_encoding(brp, postgres, encoding):
    database = Database(postgres.server, encoding)
    database(reference_ddl(MIRRORS.values(), "payments"))
    brp.set(payments_dsn=database.dsn)
    brp.writeback().succeeded()
    assert (brp.delivered()["NZD/USD"], brp("doctor").status) == ("0.54479805", 0)
