-- name: versions
-- Every version of the rate of which one row is a version, the newest first.
SELECT DISTINCT
    rates.*, runs.run_id, runs.provider_id, runs.origin, runs.source_version, runs.written_at, checks,
    retracted_by, retractions.reason AS retracted_because, loaded_by, signatures.reason AS loaded_because,
    hand_loads.load_seq IS NOT NULL AS came_by_hand
FROM market_raw.{dataset} AS leg
JOIN market_raw.{dataset} AS rates ON {same_key}
JOIN market_raw.runs ON runs.load_seq = rates.load_seq
JOIN market_raw.run_counts AS counts ON counts.load_seq = rates.load_seq AND dataset = '{dataset}'
LEFT JOIN market_raw.retractions ON retractions.load_seq = rates.load_seq
LEFT JOIN market_raw.load_signatures AS signatures ON signatures.load_seq = rates.load_seq
LEFT JOIN market_raw.hand_loads ON hand_loads.load_seq = rates.load_seq
WHERE leg.row_id = $row_id AND runs.provider_id = $provider_id
    AND rates.row_id NOT IN (SELECT row_id FROM market_raw.withdrawn_rows WHERE dataset = '{dataset}')
ORDER BY rates.load_seq DESC

-- name: identity
-- The columns that tell a series from others, given its name as a view spells it.
SELECT {identity} FROM market_raw.{dataset} WHERE {is_named} LIMIT 1

-- name: dated_offers
-- Each provider's latest version of one series, on a date or at the time of a fixing that was carried forward.
SELECT * FROM market_raw.live_{dataset}
WHERE {is_series} AND (rate_date = $rate_date OR valid_at = $valid_at)
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id ORDER BY rate_date DESC, load_seq DESC) = 1
ORDER BY provider_id

-- name: holds
-- The holds on a series: every one that is open, and those in which one stored rate was held or was to be replaced.
SELECT * FROM market.v_holds
WHERE dataset = '{dataset}' AND id IN (
    SELECT hold_id FROM market_raw.held_{dataset} AS held
    JOIN market_raw.runs ON runs.load_seq = held.load_seq
    WHERE {is_series}
        AND (hold_id IN (SELECT id FROM market.v_holds WHERE status = 'open') OR (runs.provider_id = $provider_id AND held.valid_at BETWEEN $since AND $until))
)
ORDER BY held_at

-- name: open_holds
SELECT * FROM market.v_holds WHERE status = 'open' AND dataset = $dataset ORDER BY held_at

-- name: next_write_back
SELECT * FROM market.v_writeback_log
WHERE data_type = $dataset AND written_at BETWEEN $since AND $until
QUALIFY ROW_NUMBER() OVER (PARTITION BY target_table ORDER BY written_at) = 1
ORDER BY target_table

-- name: decisions
SELECT * FROM market_raw.decisions WHERE subject_id = $id ORDER BY decision_seq

-- name: last_event_in
-- The number of the last committed event that names a pair, among a range of messages.
SELECT MAX(message_seq) FROM market_raw.outbox
WHERE message_seq BETWEEN $first AND $last AND kind = $kind AND POSITION($pair IN detail) > 0
    AND idempotency_key IN (
        SELECT idempotency_key FROM market_raw.outbox_marks WHERE mark = 'committed' AND written_at <= $until
    )

-- name: event
SELECT refresh_id, target, target_table, detail, destination, committed_at, delivered_at
FROM market_raw.messages
JOIN market_raw.writebacks ON writebacks.refresh_id = messages.idempotency_key
WHERE message_seq = $message_seq AND kind = $kind

-- name: original
SELECT run_id, origin, runs.source_version, stored_version
FROM market_raw.runs
LEFT JOIN market_raw.masked_files ON masked_files.source_version = runs.source_version
WHERE run_id = $id OR runs.source_version = $id
ORDER BY load_seq
