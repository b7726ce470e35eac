-- name: in_force
SELECT dataset, series, provider_id FROM market_raw.orders_in_force ORDER BY provider_rank

-- name: history
SELECT * FROM market.v_provider_orders ORDER BY order_seq DESC, provider_rank

-- name: providers
SELECT DISTINCT provider_id FROM market_raw.runs WHERE status = 'loaded'

-- name: offers
-- The latest version of each rate of a dataset from a date on, from every provider.
SELECT provider_id, {columns}
FROM market_raw.live_{table}
WHERE rate_date >= $since
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, {key} ORDER BY load_seq DESC) = 1

-- name: date_before
-- For each curve or benchmark, the last date before a day on which it is served. This gives the earliest of those.
SELECT MIN(rate_date) FROM (
    SELECT MAX(rate_date) AS rate_date FROM market_raw.served_{table} WHERE rate_date < $day GROUP BY {series}
) AS newest
