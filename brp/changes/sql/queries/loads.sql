-- name: same_file
-- Whether these bytes are kept, with each earlier load that read them in this way. If there is none, one row is empty.
WITH earlier AS (
    SELECT runs.load_seq, retractions.load_seq IS NOT NULL AS is_retracted
    FROM market_raw.runs
    LEFT JOIN market_raw.retractions ON retractions.load_seq = runs.load_seq
    WHERE source_version = $source_version AND provider_id = $provider_id AND reading = $reading AND status = 'loaded'
)
SELECT is_kept, is_reread, load_seq, is_retracted
FROM (SELECT COUNT(*) > 0 AS is_kept FROM market_raw.source_files WHERE source_version = $source_version) AS bytes
CROSS JOIN (
    -- The source's last load, or one of these bytes, was under another mapping.
    SELECT COALESCE(MAX_BY(reading, load_seq) <> $reading, FALSE) OR COUNT_IF(source_version = $source_version AND reading <> $reading) > 0 AS is_reread
    FROM market_raw.runs WHERE source = $source AND provider_id = $provider_id AND status = 'loaded'
) AS readings
LEFT JOIN earlier ON TRUE
ORDER BY load_seq

-- name: known_rejects
SELECT DISTINCT rejects.error_code, location
FROM market_raw.rejected_rows AS rejects
JOIN market_raw.runs ON runs.load_seq = rejects.load_seq
WHERE source_version = $source_version AND provider_id = $provider_id AND reading = $reading AND dataset = $dataset

-- name: run
SELECT * FROM market_raw.runs WHERE run_id = $run_id

-- name: live_copies
SELECT * FROM market_raw.live_runs
WHERE source_version = $source_version AND provider_id = $provider_id AND reading = $reading
ORDER BY load_seq

-- name: orphans
-- Rows that lost their load to a retraction although a live load repeated them, under the first that did.
WITH vouchers AS (
    SELECT first_row_id, last_row_id, MIN(live_runs.load_seq) AS load_seq
    FROM market_raw.confirmations
    JOIN market_raw.live_runs ON live_runs.load_seq = confirmations.load_seq
    WHERE dataset = $dataset AND provider_id = $provider_id
    GROUP BY first_row_id, last_row_id
)
SELECT row_id, vouchers.load_seq, {stored}
FROM market_raw.{table} AS rates
JOIN vouchers ON row_id BETWEEN first_row_id AND last_row_id
WHERE rates.load_seq = $load_seq
QUALIFY ROW_NUMBER() OVER (PARTITION BY row_id ORDER BY vouchers.load_seq) = 1

-- name: source_file
SELECT content FROM market_raw.source_files WHERE source_version = $source_version ORDER BY part

-- name: datasets
SELECT dataset FROM market_raw.run_counts WHERE load_seq = $load_seq
