-- Each date's curve comes whole from one provider: among equals, the one with most tenors.
WITH points AS (
    SELECT * FROM market_raw.served_ois_curve
    QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, curve_name, tenor, rate_date ORDER BY load_seq DESC) = 1
),

offers AS (SELECT *, COUNT(*) OVER (PARTITION BY provider_id, curve_name, rate_date) AS tenors FROM points)
SELECT
    curve_name, tenor, tenor_months, rate_date, rate,
    next_date, valid_at, stale_after, provider_id, source_version, ingested_at
FROM offers
QUALIFY provider_id = FIRST_VALUE(provider_id) OVER (
    PARTITION BY curve_name, rate_date ORDER BY provider_rank, tenors DESC, valid_at DESC, provider_id
)
