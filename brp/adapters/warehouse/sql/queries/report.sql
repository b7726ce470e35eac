-- name: fx_quotes
-- Each day's last quotes among the currencies named, for the year up to the newest.
SELECT
    row_id, load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at,
    stale_after, rate_date, provider_id, source_version, ingested_at
FROM market_raw.live_fx_spot
WHERE POSITION(base_currency IN $currencies) > 0 AND POSITION(quote_currency IN $currencies) > 0
QUALIFY rate_date > MAX(rate_date) OVER () - 366 AND ROW_NUMBER() OVER (
    PARTITION BY provider_id, base_currency, quote_currency, rate_date ORDER BY fixing_at DESC, load_seq DESC
) = 1

-- name: freshness
SELECT provider_id, MAX(valid_at) AS newest_at, MAX(stale_after) AS stale_after FROM {view} GROUP BY provider_id
ORDER BY provider_id

-- name: curves
-- The newest of each, and the one about a month before it.
SELECT {name} AS name, rate_date, tenor_months, rate, DENSE_RANK() OVER (PARTITION BY {name} ORDER BY rate_date DESC) AS age
FROM {view}
QUALIFY age IN (1, 22)
ORDER BY name, rate_date DESC, tenor_months

-- name: benchmarks
SELECT rate_name, tenor, rate_date, rate, quality_flag FROM market.v_benchmark_rates
WHERE tenor IN ('ON', '3M')
QUALIFY rate_date > MAX(rate_date) OVER () - 1096
ORDER BY rate_date

-- name: bkbm_days
SELECT rate_date, MIN(quality_flag) AS state, MAX(CASE WHEN tenor = '3M' THEN rate END) AS rate
FROM market.v_benchmark_rates
WHERE rate_name = 'BKBM'
GROUP BY rate_date

-- name: national_indices
SELECT jurisdiction, rate_date, index_value FROM market.v_property_indices
WHERE region = 'ALL' AND suburb = 'ALL' AND property_subtype = 'ALL'
QUALIFY rate_date > MAX(rate_date) OVER () - 7305
ORDER BY rate_date

-- name: failing_sources
-- Those whose last load failed.
SELECT source, error_code, error, written_at FROM market_raw.runs
QUALIFY ROW_NUMBER() OVER (PARTITION BY source, provider_id ORDER BY load_seq DESC) = 1 AND status = 'failed'

-- name: undelivered
SELECT channel, COUNT(*) AS waiting FROM market_raw.messages
WHERE destination IS NOT NULL AND committed_at IS NOT NULL AND delivered_at IS NULL
GROUP BY channel
