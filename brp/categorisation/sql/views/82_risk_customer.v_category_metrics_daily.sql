-- Each posting as it was first categorised, on that New Zealand day, so that a correction does not flatter it.
WITH firsts AS (
    SELECT categorised_on, routing, COUNT(*) OVER (PARTITION BY posting_id) > 1 AS is_corrected
    FROM risk_customer.categorised_transactions
    QUALIFY correction_id IS NULL
)

SELECT
    categorised_on AS metric_date,
    COUNT(*) AS total_transactions,
    COUNT(CASE WHEN routing = 'AUTO' THEN 1 END) AS auto_count,
    CAST(ROUND(100 * COUNT(CASE WHEN routing = 'AUTO' THEN 1 END) / COUNT(*), 2) AS NUMBER(5, 2)) AS auto_rate_pct,
    CAST(ROUND(100 * COUNT(CASE WHEN routing = 'ASK' THEN 1 END) / COUNT(*), 2) AS NUMBER(5, 2)) AS ask_rate_pct,
    CAST(ROUND(100 * COUNT(CASE WHEN is_corrected THEN 1 END) / COUNT(*), 2) AS NUMBER(5, 2)) AS correction_rate_pct
FROM firsts
GROUP BY categorised_on
