-- Every provider's rank under every order that is in force. The rank is null where an order leaves the provider out.
SELECT
    dataset, series, providers.provider_id,
    MIN(CASE WHEN orders.provider_id IN (providers.provider_id, '*') THEN provider_rank END) AS provider_rank
FROM market_raw.orders_in_force AS orders
CROSS JOIN (SELECT DISTINCT provider_id FROM market_raw.runs) AS providers
GROUP BY dataset, series, providers.provider_id
