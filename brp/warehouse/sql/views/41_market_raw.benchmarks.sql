-- A carried rate is not stored but looked up, so it follows a refix and gives way to a late fixing by itself.
-- It keeps the valid_at and stale_after of the fixing that it repeats.
WITH carried_days AS (
    SELECT rate_date, MAX(next_date) AS next_date, MIN(written_at) AS written_at
    FROM market_raw.bkbm_days
    WHERE outcome = 'settled'
    GROUP BY rate_date
),
fixings AS (
    SELECT *, LEAD(rate_date) OVER (PARTITION BY tenor ORDER BY rate_date) AS next_fixed_on
    FROM market_raw.published_benchmarks
    WHERE rate_name = 'BKBM'
)
SELECT * FROM market_raw.published_benchmarks
UNION ALL
SELECT
    rate_name, tenor, carried_days.rate_date, rate, 'CARRIED_FORWARD',
    carried_days.next_date, valid_at, stale_after, provider_id, source_version, GREATEST(ingested_at, written_at)
FROM fixings
JOIN carried_days
    ON carried_days.rate_date > fixings.rate_date
    AND carried_days.rate_date < COALESCE(next_fixed_on, CAST('9999-12-31' AS DATE))
