-- Publication days on which a provider has no rate of a dataset at all, between days on which it has.
WITH rates AS (
    SELECT 'fx_spot' AS dataset, provider_id, rate_date, next_date FROM market_raw.live_fx_spot
    UNION ALL SELECT 'fx_forward', provider_id, rate_date, next_date FROM market_raw.live_fx_forward
    UNION ALL SELECT 'swap_curve', provider_id, rate_date, next_date FROM market_raw.live_swap_curve
    UNION ALL SELECT 'ois_curve', provider_id, rate_date, next_date FROM market_raw.live_ois_curve
    UNION ALL SELECT 'benchmark_rates', provider_id, rate_date, next_date FROM market_raw.live_benchmark_rates
    UNION ALL SELECT 'property_indices', provider_id, rate_date, next_date FROM market_raw.live_property_indices
),
days AS (
    SELECT dataset, provider_id, rate_date, MAX(next_date) AS next_date
    FROM rates
    GROUP BY dataset, provider_id, rate_date
)
SELECT
    dataset,
    provider_id,
    next_date AS missing_from,
    LEAD(rate_date) OVER (PARTITION BY dataset, provider_id ORDER BY rate_date) AS resumed_on
FROM days
QUALIFY resumed_on > missing_from
