-- The latest provider order for all data, for each dataset that has one, and for each series that has one.
SELECT *
FROM market_raw.order_changes
QUALIFY RANK() OVER (PARTITION BY dataset, series ORDER BY order_seq DESC) = 1 AND provider_id IS NOT NULL
