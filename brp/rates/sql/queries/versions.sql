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

-- name: count_rows
SELECT COUNT(*) FROM market_raw.{table} WHERE load_seq = $load_seq

-- name: retracted
SELECT {columns}
FROM market_raw.{table} AS rates
JOIN market_raw.retractions ON retractions.load_seq = rates.load_seq
JOIN market_raw.runs ON runs.load_seq = rates.load_seq
WHERE source = $source AND fixing_at >= $first
