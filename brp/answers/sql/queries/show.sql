-- name: runs
SELECT * EXCLUDE (load_seq) FROM market.v_ingestion_log ORDER BY load_seq DESC, data_type

-- name: rejects
SELECT * EXCLUDE (load_seq) FROM market.v_rejected_rows
WHERE run_id = COALESCE($run_id, run_id)
ORDER BY load_seq DESC, LENGTH(location), location, reason

-- name: events
SELECT kind AS detail_type, detail, refresh_id, row_count AS rows_written, destination, committed_at, delivered_at
FROM market_raw.messages
JOIN market_raw.writebacks ON writebacks.refresh_id = messages.idempotency_key
WHERE committed_at IS NOT NULL AND message_seq >= $first_seq
ORDER BY message_seq DESC

-- name: first_of_newest_events
-- Finding where the newest events start saves reading the body of every other.
SELECT COALESCE(MIN(message_seq), 0) FROM (
    SELECT message_seq FROM market_raw.messages
    JOIN market_raw.writebacks ON writebacks.refresh_id = messages.idempotency_key
    WHERE committed_at IS NOT NULL
    ORDER BY message_seq DESC
    LIMIT {count}
) AS newest

-- name: alerts
-- An alert has a row for each destination, and is delivered once they all are.
SELECT
    kind,
    detail AS message,
    NULLIF(LISTAGG(messages.destination, ' '), '') AS destination,
    MIN(committed_at) AS raised_at,
    CASE WHEN COUNT(delivered_at) = COUNT(*) THEN MAX(delivered_at) END AS delivered_at,
    NULLIF(LISTAGG(CASE WHEN messages.delivered_at IS NULL THEN messages.destination END, ' '), '') AS waiting_for
FROM market_raw.messages
WHERE channel = 'alert' AND abandoned_at IS NULL
GROUP BY message_seq, kind, detail
ORDER BY message_seq DESC

-- name: gaps
SELECT * FROM market.v_gaps ORDER BY missing_from DESC, dataset, provider_id

-- name: holds
SELECT * FROM market.v_holds WHERE status = 'open' OR $everything ORDER BY held_at DESC, dataset, series

-- name: overrides
SELECT * FROM market.v_overrides ORDER BY proposed_at DESC, id

-- name: approvals
SELECT * FROM market.v_approvals WHERE status = 'waiting' OR $everything ORDER BY requested_at DESC, id

-- name: quality
SELECT * FROM governance_meta.v_quality_scores ORDER BY dataset

-- name: breaks
SELECT * FROM governance_meta.v_open_breaks ORDER BY detected_at DESC, dataset, subject

-- name: config
SELECT * FROM governance_meta.config ORDER BY config_key, effective_to DESC NULLS FIRST

-- name: changes
SELECT * EXCLUDE (subject) FROM market.v_changes
WHERE CAST(proposed_at AS DATE) BETWEEN $first_day AND $last_day
    OR CAST(decided_at AS DATE) BETWEEN $first_day AND $last_day
ORDER BY proposed_at DESC, id

-- name: run
SELECT * FROM market.v_ingestion_log WHERE run_id = $run_id ORDER BY data_type

-- name: settled_holds
SELECT * FROM market.v_holds WHERE status <> 'open' ORDER BY held_at DESC, id
