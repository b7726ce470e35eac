-- Publication days on which a provider has no rate of a dataset at all, between days on which it has.
WITH rates AS (
    SELECT 'fx_spot' AS dataset, load_seq, rate_date, next_date FROM market_raw.fx_spot
    UNION ALL SELECT 'fx_forward', load_seq, rate_date, next_date FROM market_raw.fx_forward
    UNION ALL SELECT 'swap_curve', load_seq, rate_date, next_date FROM market_raw.swap_curve
    UNION ALL SELECT 'ois_curve', load_seq, rate_date, next_date FROM market_raw.ois_curve
    UNION ALL SELECT 'benchmark_rates', load_seq, rate_date, next_date FROM market_raw.benchmark_rates
    UNION ALL SELECT 'property_indices', load_seq, rate_date, next_date FROM market_raw.property_indices
),
days AS (
    SELECT dataset, provider_id, rate_date, MAX(next_date) AS next_date
    FROM rates
    JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
    GROUP BY dataset, provider_id, rate_date
)
SELECT
    dataset,
    provider_id,
    next_date AS missing_from,
    LEAD(rate_date) OVER (PARTITION BY dataset, provider_id ORDER BY rate_date) AS resumed_on
FROM days
QUALIFY resumed_on > missing_from
