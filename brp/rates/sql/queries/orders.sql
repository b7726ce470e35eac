-- name: in_force
SELECT dataset, series, provider_id FROM market_raw.orders_in_force ORDER BY provider_rank

-- name: history
SELECT * FROM market.v_provider_orders ORDER BY order_seq DESC, provider_rank

-- name: providers
SELECT DISTINCT provider_id FROM market_raw.runs WHERE status = 'loaded'

-- name: has_loads
-- Format 1 kept the bundled sample among the real loads.
SELECT COUNT(*) > 0 FROM market_raw.runs WHERE status = 'loaded' AND source <> 'sample'

-- name: has_overrides
SELECT COUNT(*) > 0 FROM market_raw.overrides
