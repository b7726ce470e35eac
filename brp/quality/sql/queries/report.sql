-- name: newest_fx_date
SELECT MAX(rate_date) FROM market_raw.live_fx_spot

-- name: freshness
SELECT provider_id, MAX(rate_date) AS rate_date, MAX(valid_at) AS valid_at, MAX(stale_after) AS stale_after
FROM {rows} AS rates
GROUP BY provider_id
ORDER BY provider_id

-- name: newest_fx
-- Each provider's newest rates, with the publisher's own date.
SELECT provider_id, rate_date, valid_at, stale_after
FROM market_raw.fx_candidates
JOIN (SELECT row_id, rate_date FROM market_raw.fx_spot) AS legs ON legs.row_id = first_row_id

-- name: fx_providers
-- When the last rate of each provider that is served goes stale.
SELECT provider_id, MAX(stale_after) AS stale_after FROM market_raw.served_fx_candidates GROUP BY provider_id ORDER BY provider_id

-- name: bkbm_days
SELECT rate_date, MIN(quality_flag) AS state, MAX(CASE WHEN tenor = '3M' THEN rate END) AS rate
FROM market.v_benchmark_rates
WHERE rate_name = 'BKBM'
GROUP BY rate_date

-- name: failing_sources
-- Those whose last load failed.
SELECT run_id, source, error_code, error, written_at FROM market_raw.runs
QUALIFY ROW_NUMBER() OVER (PARTITION BY source, provider_id ORDER BY load_seq DESC) = 1 AND status = 'failed'

-- name: rejecting_sources
-- Those whose last load rejected rows.
SELECT run_id, provider_id, origin, SUM(rejected) AS rejected
FROM market_raw.run_counts
JOIN (
    SELECT * FROM market_raw.live_runs QUALIFY ROW_NUMBER() OVER (PARTITION BY source, provider_id ORDER BY load_seq DESC) = 1
) AS latest ON latest.load_seq = run_counts.load_seq
GROUP BY run_id, provider_id, origin
HAVING SUM(rejected) > 0
ORDER BY provider_id

-- name: undelivered
SELECT channel, COUNT(DISTINCT message_seq) AS waiting FROM market_raw.messages
WHERE destination IS NOT NULL AND committed_at IS NOT NULL AND delivered_at IS NULL AND abandoned_at IS NULL
GROUP BY channel

-- name: last_loads
-- Each provider's last load that brought a dataset, or that failed before it could show what it had.
SELECT provider_id, run_id, status, error_code, written_at FROM market.v_ingestion_log
WHERE COALESCE(data_type, $dataset) = $dataset
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id ORDER BY load_seq DESC) = 1

-- name: board_legs
SELECT row_id, base_currency, quote_currency FROM market_raw.fx_spot WHERE row_id IN ({row_ids})
