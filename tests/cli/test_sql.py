"""`brp sql` only reads, whichever database it asks."""

import pytest

from brp.warehouse.snowflake.session import only_reads

UPDATE = "UPDATE {0} SET mid_rate = 9 RETURNING 1"
WRITES = [
    f"WITH x AS ({UPDATE}) SELECT * FROM x",
    f"with x as materialized ({UPDATE.lower()}) select 1",
    f"SELECT * FROM (WITH x AS ({UPDATE}) SELECT * FROM x) AS y",
    "WITH x AS (DELETE FROM {0} RETURNING 1) SELECT * FROM x",
    "WITH x AS (INSERT INTO {0} SELECT * FROM {0} RETURNING 1) SELECT * FROM x",
    "WITH x AS (SELECT 1) DELETE FROM {0}",
    f"EXPLAIN ANALYZE {UPDATE}",
    "SELECT * INTO copied FROM {0}",
    "SELECT * FROM {0} FOR UPDATE",
    "SELECT 1; DELETE FROM {0}",
]
READS = [
    "SELECT 'UPDATE t SET a = nextval(1)' AS note -- DELETE",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT max(i) FROM n;",
    "(SELECT count(*) FROM {0}) UNION (SELECT 2)",
    "SELECT round(avg(mid_rate), 2), random() FROM {0} WHERE base_currency IN ('NZD') AND quote_currency LIKE 'U%'",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "options"), [("market_raw.fx_spot", []), ("payments.fx_rates", ["--db", "payments"])]
)
def test_duckdb_refuses_all_but_reads(brp, table, options):
    brp.writeback().succeeded()
    hidden = [
        f"SELECT * FROM query('WITH x AS ({UPDATE}) SELECT * FROM x')",
        "WITH x AS (COPY {0} TO 'out.csv') SELECT 1",
        "SELECT * FROM checkpoint()",
        "SELECT * FROM enable_logging()",
        "SELECT nextval('s')",
    ]
    for query in [*WRITES, *hidden]:
        error = brp("sql", query.format(table), *options).failed("QUERY_FAILED").err
        assert "read-only" in error or "INTO copied" in query or "FOR UPDATE" in query, query
    for query in [*READS, "DESCRIBE {0}", "SUMMARIZE {0}", "SHOW ALL TABLES", "FROM range(2)", "FROM duckdb_views()"]:
        assert brp.sql(query.format(table), *options), query


def test_postgres_refuses_all_but_reads(brp, postgres):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    brp.writeback().succeeded()
    before = brp.delivered()
    postgres("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM payments.fx_rates'")
    calls = ["pg_notify('a', 'b')", "pg_catalog.PG_ADVISORY_LOCK /* */ (1)", "set_config('a.b', 'c', false)", "wipe()"]
    for query in [*WRITES, *(f"SELECT {call}" for call in calls)]:
        assert brp("sql", query.format("payments.fx_rates"), "--db", "payments").status == 1, query
    for query in READS:
        assert brp.sql(query.format("payments.fx_rates"), "--db", "payments"), query
    assert brp.delivered() == before


@pytest.mark.parametrize(
    "query",
    [
        *WRITES,
        "SELECT SYSTEM$ABORT_SESSION(1)",
        "SELECT numbers.nextval",
        "SELECT * FROM TABLE(market.wipe())",
        "SELECT * FROM TABLE(wipe())",
        "SELECT 1 ->> COMMIT",
        "CALL wipe()",
    ],
)
def test_snowflake_is_sent_nothing_but_reads(query):
    assert not only_reads(query.format("market.t"))


@pytest.mark.parametrize(
    "query",
    [
        *READS,
        "SELECT * FROM TABLE(information_schema.query_history())",
        "SELECT * FROM TABLE(bank.information_schema.query_history())",
        "SELECT * FROM {0}, LATERAL FLATTEN(input => detail)",
        "SELECT * FROM TABLE(GENERATOR(ROWCOUNT => 3))",
    ],
)
def test_snowflake_is_sent_reads(query):
    assert only_reads(query.format("market.t"))
