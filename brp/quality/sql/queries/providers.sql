-- name: loads
SELECT
    provider_id, COUNT(DISTINCT run_id) AS loads,
    COUNT(DISTINCT CASE WHEN status = 'failed' THEN run_id END) AS failed_loads,
    SUM(stored) AS rows_stored, SUM(rejected) AS rows_rejected
FROM market.v_ingestion_log
WHERE written_at >= $since AND written_at < $until
GROUP BY provider_id

-- name: holds
-- A load that only waits for a second person is no fault of its provider's.
SELECT provider_id, COUNT(*) AS holds, COUNT(CASE WHEN status = 'dismissed' THEN 1 END) AS holds_dismissed
FROM market.v_holds
WHERE cause <> 'unapproved' AND held_at >= $since AND held_at < $until
GROUP BY provider_id

-- name: first_loads
SELECT provider_id, MIN(written_at) AS first_loaded_at FROM market_raw.runs GROUP BY provider_id

-- name: publications
-- What each load brought for each date. A frozen rate was never fresh, and does not count.
-- Each provider's last date before the range comes too, so that a long silence is seen.
SELECT provider_id, source, reading, rate_date, valid_at, stale_after, written_at AS loaded_at, lead_seconds
FROM (
    SELECT load_seq, rate_date, MAX(valid_at) AS valid_at, MAX(stale_after) AS stale_after
    FROM market_raw.{table}
    WHERE rate_date <= $last_day AND stale_after > valid_at AND (rate_date >= $first_day OR rate_date IN (
        SELECT MAX(earlier.rate_date)
        FROM (SELECT DISTINCT load_seq, rate_date FROM market_raw.{table} WHERE rate_date < $first_day AND stale_after > valid_at) AS earlier
        JOIN market_raw.live_runs ON live_runs.load_seq = earlier.load_seq
        GROUP BY live_runs.provider_id
    ))
    GROUP BY load_seq, rate_date
) AS brought
JOIN market_raw.live_runs ON live_runs.load_seq = brought.load_seq
LEFT JOIN market_raw.intraday_loads ON intraday_loads.load_seq = brought.load_seq
ORDER BY provider_id, valid_at, loaded_at

-- name: offers
-- Each provider's latest version of each rate of a dated dataset.
SELECT provider_id, {series}, rate_date, {value}
FROM market_raw.live_{table}
WHERE rate_date BETWEEN $first_day AND $last_day
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, {series}, rate_date ORDER BY load_seq DESC) = 1

-- name: served
SELECT provider_id, COUNT(*) AS rates FROM {rows} AS served
WHERE rate_date BETWEEN $first_day AND $last_day
GROUP BY provider_id
