-- name: standing
SELECT row_id, load_seq, source, reading, is_fetched, {columns}
FROM market_raw.live_{table}
WHERE provider_id = $provider_id AND {among} AND fixing_at BETWEEN $first AND $last
QUALIFY ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY load_seq DESC) = 1

-- name: later_loads
-- Loads that a file may not override: those published after it, and those that followed its own first load.
-- A fetched feed may go back on its own later loads, and only what a person's load stored stands against it.
SELECT live_runs.load_seq, first_row_id, last_row_id
FROM market_raw.live_runs
LEFT JOIN market_raw.confirmations ON confirmations.load_seq = live_runs.load_seq AND dataset = $dataset
    AND (is_fetched OR NOT $is_fetched)
WHERE provider_id = $provider_id
    AND source_version <> $source_version
    AND (published_at > $published_at OR (live_runs.load_seq > $first_load_seq AND NOT (is_fetched AND $is_fetched)))

-- name: count_rows
SELECT COUNT(*) FROM market_raw.{table} WHERE load_seq = $load_seq

-- name: retracted
SELECT {columns}
FROM market_raw.{table} AS rates
JOIN market_raw.retractions ON retractions.load_seq = rates.load_seq
JOIN market_raw.runs ON runs.load_seq = rates.load_seq
WHERE source = $source AND fixing_at >= $first

-- name: read_otherwise
-- The rows that a load's source stored under another mapping, and that the load has not repeated: those that the same
-- bytes stored or repeated, and those after a time.
WITH this AS (SELECT * FROM market_raw.runs WHERE load_seq = $load_seq),
ranges AS (
    SELECT first_row_id, last_row_id, runs.reading = this.reading AS is_repeated
    FROM market_raw.confirmations
    JOIN market_raw.runs ON runs.load_seq = confirmations.load_seq
    JOIN this ON this.source_version = runs.source_version AND this.provider_id = runs.provider_id
    WHERE dataset = $dataset
),
rows_read AS (
    SELECT
        row_id, {key}, this.run_id, MAX(CASE WHEN is_repeated THEN 1 ELSE 0 END) = 1 AS was_repeated,
        MAX(CASE WHEN rates.source_version = this.source_version OR first_row_id IS NOT NULL THEN 1 ELSE 0 END) = 1 AS is_of_same_bytes
    FROM market_raw.live_{table} AS rates
    JOIN this ON this.source = rates.source AND this.provider_id = rates.provider_id AND this.reading <> rates.reading
    LEFT JOIN ranges ON row_id BETWEEN first_row_id AND last_row_id
    GROUP BY row_id, {key}, this.run_id
)
SELECT * FROM rows_read WHERE NOT was_repeated AND (is_of_same_bytes OR fixing_at > $after)
