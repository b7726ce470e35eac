"""What is particular to Snowflake. The tests that use `each_warehouse` hold it to DuckDB's behaviour."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlglot
from sqlglot import exp

from brp.bootstrap import bootstrap
from brp.changes.loading import normalise, store
from brp.core.errors import PlatformError
from brp.sources.ecb import ECB
from brp.sources.fetching import fetch
from brp.sources.planning import Job
from brp.warehouse import schema
from brp.warehouse.dialect import split
from brp.warehouse.snowflake import lock, objects
from brp.warehouse.views import GRID_VIEWS, views
from tests.fixtures.files import MONDAY
from tests.fixtures.snowflake import PASSPHRASE, REAL_SNOWFLAKE

slow = pytest.mark.slow
stand_in_only = pytest.mark.skipif(bool(REAL_SNOWFLAKE), reason="reads the stand-in's record")
STATEMENTS = objects.upgrade(objects.Names("db", "wh", "ingest", "reader"), schema.EMPTY, {})
RESERVED = """
account check column connect connection constraint current database following grant gscluster increment issue minus
order organization qualify row rows sample schema start table trigger unique values view whenever
"""


def test_the_dynamic_tables_have_the_agreed_lags_modes_and_clustering():
    pattern = r"DYNAMIC TABLE market\.(\w+) .*?LAG = '(.*?)'.*?MODE = (\w+)\s+CLUSTER BY \((.*?)\) COPY GRANTS AS"
    assert set(re.findall(pattern, "\n".join(s for s in STATEMENTS if s.startswith("CREATE")), re.DOTALL)) == {
        ("fx_spot_current", "15 minutes", "INCREMENTAL", "base_currency, quote_currency"),
        ("fx_forward_curve", "1 hour", "FULL", "base_currency, quote_currency, rate_date"),
        ("swap_curve", "2 hours", "FULL", "jurisdiction, tenor, rate_date"),
        ("ois_curve", "2 hours", "FULL", "curve_name, tenor, rate_date"),
        ("government_yields", "2 hours", "FULL", "jurisdiction, tenor, rate_date"),
        ("benchmark_rates", "4 hours", "FULL", "rate_name, rate_date"),
        ("property_indices", "24 hours", "FULL", "jurisdiction, index_period"),
    }


def beneath(view):
    tree = sqlglot.parse_one(views()[view], read="snowflake")
    yield view, tree
    for table in tree.find_all(exp.Table):
        if (name := f"{table.db}.{table.name}") in views():
            yield from beneath(name)


@pytest.mark.parametrize("table", objects.DYNAMIC_TABLES.values(), ids=lambda table: table.name)
def test_a_dynamic_table_uses_only_what_snowflake_s_reference_allows(table):
    for view, tree in beneath(table.view):
        assert view == table.view or view not in {other.view for other in objects.DYNAMIC_TABLES.values()}
        assert all(each.find_ancestor(exp.Where) for each in tree.find_all(exp.CurrentTimestamp, exp.CurrentDate))
        if table.mode == "INCREMENTAL":
            assert not tree.find(exp.Exists, exp.Except, exp.Intersect, exp.Limit, exp.AnyValue, exp.Rand, exp.Uuid)
            assert all(isinstance(each.parent, exp.From | exp.Join) for each in tree.find_all(exp.Subquery))
            for join in (join for join in tree.find_all(exp.Join) if join.side):
                assert all(isinstance(each, exp.EQ) for each in join.args["on"].find_all(exp.Predicate))


def test_no_name_is_a_word_that_snowflake_reserves():
    queries = [re.sub(r"\$\w+|\$?\{\w+\}", "x", sql) for sql in schema._queries().values()]
    for sql in [*views().values(), *(each for text in schema.migrations() for each in split(text)), *queries]:
        names = {each.name.lower() for each in parsed(sql).find_all(exp.Identifier)}
        assert names & set(RESERVED.split()) == set(), sql


def parsed(sql):
    """Parse a statement, or a part of one that follows FROM or WHERE."""
    whole = re.sub("--.*", "", sql).replace("FROM x AND", "FROM x WHERE")
    for start in ("", "SELECT * FROM x WHERE "):
        with suppress(sqlglot.ParseError):
            return sqlglot.parse_one(start + whole, read="snowflake")
    return sqlglot.parse_one(f"SELECT * FROM {whole}", read="snowflake")


def test_ingest_may_only_read_insert_and_refresh_and_the_reader_sees_only_what_is_published():
    grants = re.findall(r"^GRANT (.+) ON ([A-Z ]+) (\S+) TO ROLE (\w+)$", "\n".join(STATEMENTS), re.MULTILINE)
    assert {what for what, *_ in grants} == {"USAGE", "SELECT", "SELECT, INSERT", "OPERATE", "READ, WRITE"}
    read = {name for what, _, name, role in grants if role == "reader" and what != "USAGE"}
    assert read == {name for name in views() if name.startswith(("market.", "governance_meta."))}
    assert {what for what, *_, role in grants if role == "reader"} == {"USAGE", "SELECT"}


@slow
def test_update_and_delete_are_refused_to_both_roles(brp, snowflake):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    for role in ("role", "reader_role"):
        assert snowflake("SELECT COUNT(*) FROM market.v_fx_spot_current", role=role) == [(11,)]
        for table in ("market_raw.fx_spot", "market.fx_spot_current"):
            for statement in (f"UPDATE {table} SET mid_rate = 1", f"DELETE FROM {table}"):
                with pytest.raises(PlatformError, match="SNOWFLAKE_QUERY_FAILED"):
                    snowflake(statement, role=role)
    with pytest.raises(PlatformError, match="not authorized"):
        snowflake("SELECT * FROM market_raw.fx_spot", role="reader_role")
    brp("sql", "INSERT INTO market_raw.moments VALUES (CURRENT_TIMESTAMP)").failed("QUERY_FAILED")


@slow
def test_deploying_changed_views_keeps_data_and_others_grants(brp, snowflake):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    snowflake(f"GRANT SELECT ON TABLE market_raw.runs TO ROLE {snowflake.settings['reader_role']}")
    snowflake("INSERT INTO market_raw.schema_migrations VALUES (5, 1, 'an earlier release')")
    before = REAL_SNOWFLAKE or snowflake.record["grants"]
    brp("ingest", "ecb", brp.file(MONDAY)).failed("WAREHOUSE_NOT_DEPLOYED")
    snowflake.deploy()
    assert (brp.rate("NZD/USD"), REAL_SNOWFLAKE or snowflake.record["grants"]) == ("0.54479805", before)


@slow
def test_loads_at_once_store_each_rate_once_under_their_own_numbers(brp, snowflake):
    platform = bootstrap()
    job = Job(ECB, brp.file(MONDAY))
    publication = normalise(platform.loader, fetch(job, platform.loader.fetch_context))
    with ThreadPoolExecutor(4) as pool:
        loads = list(pool.map(lambda _: store(platform.loader, job, publication), range(4)))
    assert sorted(load.counts[0].stored for load in loads) == [0, 0, 0, 3]
    assert snowflake("SELECT load_seq FROM market_raw.runs ORDER BY 1") == [(1,), (2,), (3,), (4,)]


@slow
def test_a_dead_writer_s_turn_lapses_and_a_slow_one_never_commits(brp, snowflake, monkeypatch):
    snowflake("INSERT INTO market_raw.turns SELECT 'writing', 'dead', FALSE, CURRENT_TIMESTAMP - INTERVAL '100 SECOND'")
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0)
    brp("ingest", "ecb", brp.file(MONDAY)).failed("WAREHOUSE_BUSY")
    monkeypatch.setattr(lock, "LAPSES_AFTER_SECONDS", 90)
    with monkeypatch.context() as patch:
        patch.setattr(lock, "LAST_COMMIT_SECONDS", -1)
        assert "rolled back" in brp("ingest", "ecb", brp.file(MONDAY)).failed("WAREHOUSE_BUSY").err
    assert "3 stored" in brp("ingest", "ecb", brp.file(MONDAY)).succeeded().out


@slow
@stand_in_only
def test_a_write_back_refreshes_before_it_reads_and_tags_its_queries(brp, snowflake, monkeypatch):
    monkeypatch.setattr("brp.warehouse.snowflake.warehouse.SnowflakeWarehouse._refresh_after", lambda *_: None)
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    assert brp.sql("SELECT * FROM market.v_fx_spot_current") == []
    brp.writeback().succeeded()
    assert brp.delivered()["NZD/USD"] == "0.54479805"
    tag = f"brp:local:{brp.show('events')[0]['detail']['trace_id']}"
    login = next(each for each in snowflake.record["logins"] if each["QUERY_TAG"] == tag)
    assert (login["authenticator"], login["TIMEZONE"], login["STATEMENT_TIMEOUT_IN_SECONDS"]) == (
        "SNOWFLAKE_JWT",
        "UTC",
        120,
    )


@slow
@stand_in_only
@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ({"snowflake_user": "nobody"}, "SNOWFLAKE_CONNECT_FAILED"),
        ({"snowflake_url": "http://127.0.0.1:9", "snowflake_timeout_seconds": 1}, "SNOWFLAKE_CONNECT_FAILED"),
        ({"snowflake_private_key_passphrase": PASSPHRASE + "x"}, "SETTING_INVALID"),
        ({"snowflake_private_key": PASSPHRASE}, "SETTING_INVALID"),
        ({"snowflake_url": None}, "ENV_UNSAFE"),
        ({"snowflake_role": None}, "ENV_MISSING"),
        ({}, "WAREHOUSE_NOT_DEPLOYED"),
    ],
)
def test_a_faulty_login_is_named_without_its_secret(brp, stand_in_account, setting, code):
    brp.set(**{f"snowflake_{name}": value for name, value in stand_in_account.settings.items()} | setting)
    error = brp("ingest", "ecb", brp.file(MONDAY)).failed(code).err
    assert PASSPHRASE not in error
    assert "PRIVATE KEY" not in error
    assert not (brp.folder / "home/warehouse.duckdb").exists()


@slow
def test_both_warehouses_give_identical_views_of_the_real_files(brp, snowflake, real_files):
    files = {
        "ecb": ["ecb/*.xml", "ecb/*.csv"],
        "rba": ["rba/f11.1-data_2026-05.csv", "rba/f01d*"],
        "rbnz": ["rbnz/hb2*"],
        "ore": ["ore/*"],
        "bis": ["bis/*"],
    }
    names = [name for name in views() if re.match(r"market\.(?!.*(_log|rejected|holds|orders|changes))", name)]
    # A grid has hundreds of thousands of rows, so only one day of each month is compared.
    which = dict.fromkeys(GRID_VIEWS.values(), "WHERE DAY(rate_date) = 15")
    queries, found = {view: f"SELECT * FROM {view} {which.get(view, '')}" for view in names}, {}
    for warehouse in ("duckdb", "snowflake"):
        brp.set(warehouse=warehouse)
        for source, patterns in files.items():
            brp("ingest", source, *(p for each in patterns for p in sorted(real_files.glob(each)))).succeeded()
        found[warehouse] = {view: sorted(brp.sql(sql), key=str) for view, sql in queries.items()}
    for view in names:
        assert found["snowflake"][view] == found["duckdb"][view], view
    assert all(found["duckdb"][table.view] for table in objects.DYNAMIC_TABLES.values() if "market." in table.view)
    assert all(found["duckdb"][view] for view in which)
