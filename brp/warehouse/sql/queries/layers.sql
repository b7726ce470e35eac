-- name: live
-- A dataset's rows that still count: their load is not retracted, and they were not withdrawn as held or misread.
SELECT rates.*, provider_id, source, reading, is_fetched, run_id, source_version, written_at AS ingested_at
FROM market_raw.{dataset} AS rates
JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
LEFT JOIN (SELECT row_id FROM market_raw.withdrawn_rows WHERE dataset = '{dataset}') AS withdrawn
    ON withdrawn.row_id = rates.row_id
WHERE withdrawn.row_id IS NULL

-- name: served
-- The rows whose provider may be served, each with its rank under the narrowest order that covers it.
SELECT * FROM (
    SELECT
        rates.*,
        CASE
            WHEN of_series.provider_id IS NOT NULL THEN of_series.provider_rank
            WHEN of_dataset.provider_id IS NOT NULL THEN of_dataset.provider_rank
            ELSE of_all.provider_rank
        END AS provider_rank
    FROM {rows} AS rates
    LEFT JOIN (SELECT * FROM market_raw.provider_ranks WHERE dataset = '{dataset}' AND series <> '*') AS of_series
        ON of_series.provider_id = rates.provider_id AND of_series.series = {series}
    LEFT JOIN (SELECT * FROM market_raw.provider_ranks WHERE dataset = '{dataset}' AND series = '*') AS of_dataset
        ON of_dataset.provider_id = rates.provider_id
    LEFT JOIN (SELECT * FROM market_raw.provider_ranks WHERE dataset = '*') AS of_all
        ON of_all.provider_id = rates.provider_id
) AS ranked
WHERE provider_rank IS NOT NULL

-- name: curves
-- The public view of a dataset of curves. Each date's curve comes whole from one provider: among equals, the fullest.
WITH points AS (
    SELECT * FROM market_raw.served_{dataset}
    QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, {curve}, tenor, rate_date ORDER BY load_seq DESC) = 1
),
offers AS (SELECT *, COUNT(*) OVER (PARTITION BY provider_id, {curve}, rate_date) AS tenors FROM points)
SELECT
    {curve}, tenor, tenor_months, rate_date, rate,
    next_date, valid_at, stale_after, provider_id, source_version, ingested_at
FROM offers
QUALIFY provider_id = FIRST_VALUE(provider_id) OVER (
    PARTITION BY {curve}, rate_date ORDER BY provider_rank, tenors DESC, valid_at DESC, provider_id
)

-- name: dates
SELECT '{dataset}' AS dataset, provider_id, rate_date, next_date FROM market_raw.live_{dataset}

-- name: gaps
-- Publication days on which a provider has no rate of a dataset at all, between days on which it has.
WITH days AS (
    SELECT dataset, provider_id, rate_date, MAX(next_date) AS next_date
    FROM ({dates}) AS rates
    GROUP BY dataset, provider_id, rate_date
)
SELECT
    dataset,
    provider_id,
    next_date AS missing_from,
    LEAD(rate_date) OVER (PARTITION BY dataset, provider_id ORDER BY rate_date) AS resumed_on
FROM days
QUALIFY resumed_on > missing_from

-- name: divided
-- Adds `quotient`: the whole numbers `dividend` over `divisor`, rounded half to even, as that many hundred-millionths.
-- Neither engine divides decimals exactly, so a float gives an estimate, which the exact remainder then corrects.
SELECT
    *,
    CAST(
        CAST(nearly + CASE
            WHEN 2 * ABS(rest) > divisor OR (2 * ABS(rest) = divisor AND MOD(nearly, 2) <> 0) THEN SIGN(rest) ELSE 0
        END AS DECIMAL(20, 0)) * 0.00000001
        AS DECIMAL(18, 8)
    ) AS quotient
FROM (
    SELECT *, dividend - nearly * divisor AS rest
    FROM (
        SELECT *, roughly + CAST(ROUND(CAST(dividend - roughly * divisor AS DOUBLE) / CAST(divisor AS DOUBLE)) AS BIGINT) AS nearly
        FROM (
            SELECT *, CAST(ROUND(CAST(dividend AS DOUBLE) / CAST(divisor AS DOUBLE)) AS BIGINT) AS roughly FROM ({rows}) AS given
        ) AS estimated
    ) AS corrected
) AS with_rest
