-- name: swap_points
-- Each swap curve's points. Those below its shortest swap come from the same date's BKBM or BBSW, or else its bills.
WITH swaps AS (
    SELECT *, MIN(tenor_months) OVER (PARTITION BY jurisdiction, rate_date) AS shortest FROM market.v_swap_curve
),
bills AS (
    SELECT
        *,
        CASE WHEN rate_name IN ('BKBM', 'NZ_BANK_BILL') THEN 'NZ' ELSE 'AU' END AS jurisdiction,
        CAST(REPLACE(REPLACE(tenor, '1Y', '12'), 'M', '') AS BIGINT) AS tenor_months
    FROM market.v_benchmark_rates
    WHERE rate_name IN ('BKBM', 'BBSW', 'NZ_BANK_BILL', 'AU_BANK_BILL') AND (tenor LIKE '%M' OR tenor = '1Y')
    QUALIFY rate_name = FIRST_VALUE(rate_name) OVER (
        PARTITION BY rate_name IN ('BKBM', 'NZ_BANK_BILL'), rate_date ORDER BY rate_name LIKE '%BILL'
    )
)
SELECT
    jurisdiction, rate_date, tenor, tenor_months, rate, 'swap' AS source,
    CASE
        WHEN jurisdiction = 'NZ' THEN 'semi-annual Act/365 against 3M BKBM'
        WHEN jurisdiction = 'AU' AND tenor_months <= 36 THEN 'quarterly Act/365 against 3M BBSW'
        WHEN jurisdiction = 'AU' THEN 'semi-annual Act/365 against 6M BBSW'
        ELSE 'as the provider quotes it'
    END AS convention,
    next_date, valid_at, stale_after, provider_id, ingested_at
FROM swaps
UNION ALL
SELECT
    bills.jurisdiction, bills.rate_date, bills.tenor, bills.tenor_months, bills.rate,
    CASE WHEN quality_flag = 'PUBLISHED' THEN rate_name ELSE 'carried ' || rate_name END, 'simple Act/365',
    swaps.next_date, bills.valid_at, bills.stale_after, bills.provider_id, bills.ingested_at
FROM bills
JOIN swaps
    ON swaps.jurisdiction = bills.jurisdiction AND swaps.rate_date = bills.rate_date AND swaps.tenor_months = shortest
WHERE bills.tenor_months < shortest

-- name: plain_points
SELECT
    {name}, rate_date, tenor, tenor_months, rate, '{source}' AS source, 'as the provider quotes it' AS convention,
    next_date, valid_at, stale_after, provider_id, ingested_at
FROM {view}

-- name: steps
-- Each month from a point up to the next, with the fraction that a straight line between the two gives it.
WITH spans AS (
    SELECT
        *,
        LEAD(tenor_months) OVER (PARTITION BY {name}, rate_date ORDER BY tenor_months) AS upper_months
    FROM ({points}) AS points
),
counting AS (
    SELECT ones.digit + 10 * tens.digit + 100 * hundreds.digit AS step
    FROM ({digits}) AS ones CROSS JOIN ({digits}) AS tens CROSS JOIN ({digits}) AS hundreds
)
SELECT
    low.{name}, low.rate_date, low.next_date, low.tenor_months + step AS tenor_months, step > 0 AS is_interpolated,
    low.tenor_months AS lower_months,
    high.tenor_months AS upper_months,
    CASE
        WHEN step = 0 THEN low.source
        ELSE 'between ' || low.source || ' ' || low.tenor || ' and ' || high.source || ' ' || high.tenor
    END AS source,
    CASE
        WHEN low.convention = high.convention THEN low.convention
        ELSE 'between ' || low.convention || ' and ' || high.convention
    END AS convention,
    CASE WHEN low.provider_id = high.provider_id THEN low.provider_id ELSE low.provider_id || ', ' || high.provider_id END
        AS provider_id,
    LEAST(low.valid_at, high.valid_at) AS valid_at,
    LEAST(low.stale_after, high.stale_after) AS stale_after,
    GREATEST(low.ingested_at, high.ingested_at) AS ingested_at,
    CAST(CAST(low.rate AS DECIMAL(28, 8)) * 100000000 AS BIGINT) * (GREATEST(high.tenor_months - low.tenor_months, 1) - step)
        + CAST(CAST(high.rate AS DECIMAL(28, 8)) * 100000000 AS BIGINT) * step AS dividend,
    GREATEST(high.tenor_months - low.tenor_months, 1) AS divisor
FROM spans AS low
JOIN counting ON step < COALESCE(low.upper_months - low.tenor_months, 1)
JOIN spans AS high
    ON high.{name} = low.{name} AND high.rate_date = low.rate_date
    AND high.tenor_months = CASE WHEN step = 0 THEN low.tenor_months ELSE low.upper_months END

-- name: grid
SELECT
    {name}, rate_date,
    CASE
        WHEN MOD(tenor_months, 12) = 0 THEN CAST(CAST(tenor_months / 12 AS BIGINT) AS VARCHAR) || 'Y'
        ELSE CAST(tenor_months AS VARCHAR) || 'M'
    END AS tenor,
    tenor_months, quotient AS rate, is_interpolated, source, convention, lower_months, upper_months,
    next_date, valid_at, stale_after, provider_id, ingested_at
FROM ({divided}) AS steps

-- name: newest_points
SELECT * FROM ({points}) AS points QUALIFY rate_date = MAX(rate_date) OVER (PARTITION BY {name})
