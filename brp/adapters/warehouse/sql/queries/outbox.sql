-- name: unsettled
SELECT refresh_id, witness
FROM market_raw.writebacks
JOIN market_raw.messages ON messages.idempotency_key = writebacks.refresh_id
WHERE target = $target AND target_table = $target_table AND committed_at IS NULL AND abandoned_at IS NULL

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

-- name: has_key
SELECT COUNT(*) > 0 FROM market_raw.outbox WHERE idempotency_key = $key

-- name: about
SELECT detail FROM market_raw.outbox WHERE POSITION($prefix IN idempotency_key) = 1 ORDER BY message_seq
