-- Format 1 tracked categorisation's events in risk_customer.deliveries. Those that were still waiting move to the
-- outbox, as ranges of results. The outbox holds no customer data: an event is made from its result as it is sent.
INSERT INTO market_raw.outbox
SELECT
    last_seq + ROW_NUMBER() OVER (ORDER BY first_result_seq),
    'categorised:' || CAST(first_result_seq AS VARCHAR),
    'event',
    destination,
    'transactions_categorised',
    '{"first_result_seq": ' || CAST(first_result_seq AS VARCHAR)
        || ', "last_result_seq": ' || CAST(last_result_seq AS VARCHAR) || '}',
    written_at
FROM (
    SELECT
        results.destination, MIN(results.result_seq) AS first_result_seq, MAX(results.result_seq) AS last_result_seq,
        MIN(categorised_at) AS written_at
    FROM risk_customer.categorised_transactions AS results
    LEFT JOIN (
        SELECT destination, MAX(result_seq) AS result_seq FROM risk_customer.deliveries GROUP BY destination
    ) AS delivered ON delivered.destination = results.destination
    WHERE results.destination IS NOT NULL AND results.result_seq > COALESCE(delivered.result_seq, 0)
    GROUP BY results.destination, FLOOR(results.result_seq / 500)
) AS waiting
CROSS JOIN (SELECT COALESCE(MAX(message_seq), 0) AS last_seq FROM market_raw.outbox) AS sequence_so_far
WHERE NOT EXISTS (SELECT 1 FROM market_raw.outbox WHERE kind = 'transactions_categorised');

INSERT INTO market_raw.outbox_marks
SELECT idempotency_key, 'committed', written_at
FROM market_raw.outbox
WHERE kind = 'transactions_categorised' AND idempotency_key NOT IN (SELECT idempotency_key FROM market_raw.outbox_marks);
