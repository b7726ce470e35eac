WITH versions AS (
    SELECT * FROM market_raw.served_property_indices
    QUALIFY ROW_NUMBER() OVER (
        PARTITION BY provider_id, jurisdiction, place, rate_date ORDER BY load_seq DESC
    ) = 1
),
offers AS (
    SELECT
        *,
        MAX(valid_at) OVER (PARTITION BY provider_id, jurisdiction, place) AS newest_at,
        MAX(stale_after) OVER (PARTITION BY provider_id, jurisdiction, place)
            < MAX(valid_at) OVER (PARTITION BY jurisdiction, place) AS is_overtaken
    FROM versions
),
-- A series comes whole from one provider, since each has its own base year.
series AS (
    SELECT *
    FROM offers
    QUALIFY provider_id = FIRST_VALUE(provider_id) OVER (
        PARTITION BY jurisdiction, place ORDER BY is_overtaken, provider_rank, newest_at DESC, provider_id
    )
),
-- A place keeps the spelling with which it first came.
spellings AS (
    SELECT jurisdiction, place, region, suburb, property_subtype
    FROM market_raw.property_indices
    QUALIFY ROW_NUMBER() OVER (PARTITION BY jurisdiction, place ORDER BY row_id) = 1
),
-- The change on the quarter before, by long division in hundred-millionths: DuckDB divides decimals as floats.
changes AS (
    SELECT
        series.*,
        earlier.index_value AS divisor,
        CAST(ABS(series.index_value - earlier.index_value) AS NUMBER(26, 8)) * 10000000000 AS dividend
    FROM series
    LEFT JOIN series AS earlier
        ON earlier.jurisdiction = series.jurisdiction AND earlier.place = series.place
        AND earlier.next_date = series.rate_date AND series.index_value < CAST(earlier.index_value AS NUMBER(28, 8)) * 1000
),
quotients AS (
    SELECT
        *,
        CAST(ROUND((dividend - MOD(dividend, divisor)) / divisor) AS NUMBER(18, 0)) AS whole,
        MOD(dividend, divisor) * 2 AS twice_rest
    FROM changes
)
SELECT
    spellings.jurisdiction, spellings.region, spellings.suburb, spellings.property_subtype, index_period, index_value,
    COALESCE(index_change_pct, CAST(
        CASE WHEN index_value < divisor THEN -0.00000001 ELSE 0.00000001 END
        * (whole + CASE WHEN twice_rest > divisor OR (twice_rest = divisor AND MOD(whole, 2) = 1) THEN 1 ELSE 0 END)
        AS NUMBER(18, 8)
    )) AS index_change_pct,
    rate_date, next_date, valid_at, stale_after, provider_id, source_version, ingested_at
FROM quotients
JOIN spellings ON spellings.jurisdiction = quotients.jurisdiction AND spellings.place = quotients.place
