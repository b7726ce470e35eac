WITH points AS (
    SELECT * FROM market_raw.served_fx_forward
    QUALIFY ROW_NUMBER() OVER (
        PARTITION BY provider_id, base_currency, quote_currency, tenor, rate_date ORDER BY load_seq DESC
    ) = 1
),
offers AS (
    SELECT *, COUNT(*) OVER (PARTITION BY provider_id, base_currency, quote_currency, rate_date) AS tenors FROM points
),

-- Each date's curve comes whole from one provider: among equals, the one with most tenors.
-- The premium and the outright are in hundred-millionths, since Snowflake keeps only twelve places of a product.
curves AS (
    SELECT
        *,
        CAST(forward_points AS NUMBER(28, 8)) * CAST(CAST(pip_size AS NUMBER(28, 8)) * 100000000 AS NUMBER(9, 0)) AS premium,
        LEAST(base_currency, quote_currency) || GREATEST(base_currency, quote_currency)
            IN ('CADUSD', 'PHPUSD', 'RUBUSD', 'TRYUSD') AS settles_tomorrow
    FROM offers
    QUALIFY provider_id = FIRST_VALUE(provider_id) OVER (
        PARTITION BY base_currency, quote_currency, rate_date
        ORDER BY provider_rank, tenors DESC, valid_at DESC, provider_id
    )
),
spots AS (
    SELECT base_currency, quote_currency, rate_date, mid_rate, provider_id, provider_rank, valid_at
    FROM market_raw.served_fx_spot
    JOIN (SELECT DISTINCT base_currency, quote_currency, rate_date FROM market_raw.fx_forward) AS wanted
        USING (base_currency, quote_currency, rate_date)
    QUALIFY ROW_NUMBER() OVER (
        PARTITION BY provider_id, base_currency, quote_currency, rate_date ORDER BY fixing_at DESC, load_seq DESC
    ) = 1
),
-- The curve's own provider's spot, or else the best provider's.
with_spot AS (
    SELECT curves.*, spots.mid_rate AS spot_rate
    FROM curves
    LEFT JOIN spots
        ON spots.base_currency = curves.base_currency
        AND spots.quote_currency = curves.quote_currency
        AND spots.rate_date = curves.rate_date
    QUALIFY ROW_NUMBER() OVER (
        PARTITION BY curves.row_id
        ORDER BY spots.provider_id <> curves.provider_id, spots.provider_rank, spots.valid_at DESC, spots.provider_id
    ) = 1
),
-- ON and TN lie before spot, so their points come off it; but where spot is tomorrow, TN lies after.
exact AS (
    SELECT
        *,
        CAST(spot_rate AS NUMBER(28, 8)) * 100000000 + CASE
            WHEN tenor = 'ON' AND settles_tomorrow THEN -premium
            WHEN tenor = 'ON' THEN -premium - MAX(CASE WHEN tenor = 'TN' THEN premium END) OVER (
                PARTITION BY base_currency, quote_currency, rate_date
            )
            WHEN tenor = 'TN' AND NOT settles_tomorrow THEN -premium
            ELSE premium
        END AS outright
    FROM with_spot
)
SELECT
    base_currency, quote_currency, tenor, rate_date, forward_points,
    -- Half to even: ROUND goes up at a tie, so first step down from each tie above an even digit.
    COALESCE(outright_rate, CASE WHEN outright >= 1 AND outright < 999999999900000000 THEN CAST(
        CAST(ROUND(outright - CASE WHEN MOD(outright, 2) = 0.5 THEN 0.5 ELSE 0 END) AS NUMBER(20, 0)) * 0.00000001
        AS NUMBER(18, 8)
    ) END) AS outright_rate,
    spot_rate, pip_size, next_date, valid_at, stale_after, provider_id, source_version, ingested_at
FROM exact
