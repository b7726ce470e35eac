WITH versions AS (
    SELECT * FROM market_raw.served_benchmark_rates
    QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, rate_name, tenor, rate_date ORDER BY load_seq DESC) = 1
)
SELECT
    rate_name, tenor, rate_date, rate, 'PUBLISHED' AS quality_flag,
    next_date, valid_at, stale_after, provider_id, source_version, ingested_at
FROM versions
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY rate_name, tenor, rate_date ORDER BY provider_rank, valid_at DESC, provider_id
) = 1
