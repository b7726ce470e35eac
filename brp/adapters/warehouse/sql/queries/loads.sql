-- name: last
SELECT COALESCE(MAX({column}), 0) FROM {table}

-- name: same_file
-- Whether these bytes are kept, with each earlier load that read them in this way. If there is none, one row is empty.
WITH earlier AS (
    SELECT runs.load_seq, retractions.load_seq IS NOT NULL AS is_retracted
    FROM market_raw.runs
    LEFT JOIN market_raw.retractions ON retractions.load_seq = runs.load_seq
    WHERE source_version = $source_version AND provider_id = $provider_id AND reading = $reading AND status = 'loaded'
)
SELECT is_kept, load_seq, is_retracted
FROM (SELECT COUNT(*) > 0 AS is_kept FROM market_raw.source_files WHERE source_version = $source_version) AS bytes
LEFT JOIN earlier ON TRUE
ORDER BY load_seq

-- name: known_rejects
SELECT DISTINCT rejects.error_code, location
FROM market_raw.rejected_rows AS rejects
JOIN market_raw.runs ON runs.load_seq = rejects.load_seq
WHERE source_version = $source_version AND provider_id = $provider_id AND reading = $reading AND dataset = $dataset

-- name: standing
SELECT row_id, load_seq, source, {columns}
FROM market_raw.live_{table}
WHERE provider_id = $provider_id AND source <> $but_source AND fixing_at BETWEEN $first AND $last
QUALIFY ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY load_seq DESC) = 1

-- name: later_loads
-- Loads that a file may not override: those published after it, and those that followed its own first load.
SELECT live_runs.load_seq, first_row_id, last_row_id
FROM market_raw.live_runs
LEFT JOIN market_raw.confirmations ON confirmations.load_seq = live_runs.load_seq AND dataset = $dataset
WHERE provider_id = $provider_id
    AND source_version <> $source_version
    AND (published_at > $published_at OR live_runs.load_seq > $first_load_seq)

-- name: has_loads
-- Format 1 kept the bundled sample among the real loads.
SELECT COUNT(*) > 0 FROM market_raw.runs WHERE status = 'loaded' AND source <> 'sample'

-- name: has_overrides
SELECT COUNT(*) > 0 FROM market_raw.overrides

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

-- name: count_rows
SELECT COUNT(*) FROM market_raw.{table} WHERE load_seq = $load_seq

-- name: read_up_to
SELECT MAX(read_up_to) FROM market_raw.live_runs WHERE source = $source AND reading = $reading

-- name: retracted
SELECT {columns}
FROM market_raw.{table} AS rates
JOIN market_raw.retractions ON retractions.load_seq = rates.load_seq
JOIN market_raw.runs ON runs.load_seq = rates.load_seq
WHERE source = $source AND fixing_at >= $first

-- name: source_file
SELECT content FROM market_raw.source_files WHERE source_version = $source_version ORDER BY part

-- name: original
SELECT run_id, origin, runs.source_version, stored_version
FROM market_raw.runs
LEFT JOIN market_raw.masked_files ON masked_files.source_version = runs.source_version
WHERE run_id = $id OR runs.source_version = $id
ORDER BY load_seq
