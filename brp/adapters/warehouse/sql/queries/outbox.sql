-- name: unfinished
-- A table's changes that are in doubt, and the events of its kind that wait for a bus.
-- Each row has the outbox's last number. If nothing is unfinished, one row has only that.
WITH unfinished AS (
    SELECT idempotency_key, committed_at IS NULL AS is_in_doubt
    FROM market_raw.messages
    WHERE kind = $kind AND abandoned_at IS NULL AND delivered_at IS NULL
        AND (committed_at IS NULL OR destination IS NOT NULL)
),
ours AS (
    SELECT refresh_id, is_in_doubt, witness
    FROM unfinished
    JOIN market_raw.writebacks ON writebacks.refresh_id = unfinished.idempotency_key
    WHERE NOT is_in_doubt OR (target = $target AND target_table = $target_table)
)
SELECT * FROM (SELECT COALESCE(MAX(message_seq), 0) AS last_seq FROM market_raw.outbox) AS numbers LEFT JOIN ours ON TRUE

-- name: known_refresh_ids
SELECT refresh_id FROM market_raw.writebacks WHERE POSITION(refresh_id IN $refresh_ids) > 0

-- name: undelivered
-- The role for customer data may read the outbox's tables, but not the views.
SELECT idempotency_key, destination, kind, detail
FROM market_raw.outbox
WHERE channel = $channel AND destination IS NOT NULL
    AND idempotency_key IN (SELECT idempotency_key FROM market_raw.outbox_marks WHERE mark = 'committed')
    AND idempotency_key NOT IN (SELECT idempotency_key FROM market_raw.outbox_marks WHERE mark = 'delivered')
ORDER BY message_seq

-- name: alerts_like
SELECT idempotency_key, detail FROM market_raw.outbox WHERE channel = 'alert' AND ({matches}) ORDER BY message_seq
