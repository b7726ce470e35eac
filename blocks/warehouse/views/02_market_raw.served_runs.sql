-- The live loads of the providers that may be served, with each provider's rank.
WITH latest AS (
    SELECT provider_id, provider_rank
    FROM market_raw.provider_orders
    QUALIFY RANK() OVER (ORDER BY order_seq DESC) = 1
)
SELECT live_runs.*, latest.provider_rank
FROM market_raw.live_runs
JOIN latest ON latest.provider_id IN (live_runs.provider_id, '*')
