-- name: undelivered
-- The role for customer data may read the outbox's tables, but not the views.
SELECT idempotency_key, destination, kind, detail
FROM market_raw.outbox
WHERE channel = $channel AND destination IS NOT NULL
    AND idempotency_key IN (SELECT idempotency_key FROM market_raw.outbox_marks WHERE mark = 'committed')
    AND idempotency_key NOT IN (
        SELECT idempotency_key FROM market_raw.outbox_marks WHERE mark IN ('delivered', 'abandoned')
    )
ORDER BY message_seq

-- name: copies_of_alert
SELECT message_seq, destination FROM market_raw.messages
WHERE channel = 'alert' AND abandoned_at IS NULL
    AND message_seq IN (SELECT message_seq FROM market_raw.outbox WHERE idempotency_key = $key)

-- name: alerts_like
SELECT idempotency_key, detail FROM market_raw.outbox WHERE channel = 'alert' AND ({matches}) ORDER BY message_seq
