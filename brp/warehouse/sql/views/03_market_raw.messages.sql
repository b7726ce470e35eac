SELECT outbox.*, marks.committed_at, marks.abandoned_at, marks.delivered_at
FROM market_raw.outbox
LEFT JOIN (
    SELECT
        idempotency_key,
        MIN(CASE WHEN mark = 'committed' THEN written_at END) AS committed_at,
        MIN(CASE WHEN mark = 'abandoned' THEN written_at END) AS abandoned_at,
        MIN(CASE WHEN mark = 'delivered' THEN written_at END) AS delivered_at
    FROM market_raw.outbox_marks
    GROUP BY idempotency_key
) AS marks ON marks.idempotency_key = outbox.idempotency_key
