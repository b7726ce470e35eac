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
