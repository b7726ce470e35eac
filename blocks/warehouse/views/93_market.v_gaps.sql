-- Publication days for which a provider has no rate at all, between days for which it has.
WITH days AS (
    SELECT 'fx_spot' AS dataset, provider_id, rate_date, MAX(next_date) AS next_date
    FROM market_raw.fx_spot AS rates
    JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
    GROUP BY provider_id, rate_date
)
SELECT
    dataset,
    provider_id,
    next_date AS missing_from,
    LEAD(rate_date) OVER (PARTITION BY dataset, provider_id ORDER BY rate_date) AS resumed_on
FROM days
QUALIFY resumed_on > missing_from
