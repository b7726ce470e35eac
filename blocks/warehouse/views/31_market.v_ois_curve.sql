-- Each date's curve comes whole from one provider: among equals, the one with most tenors.
WITH points AS (
    SELECT rates.*, provider_id, provider_rank, source_version, written_at AS ingested_at
    FROM market_raw.ois_curve AS rates
    JOIN market_raw.served_runs ON served_runs.load_seq = rates.load_seq
    QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, curve_name, tenor, rate_date ORDER BY rates.load_seq DESC) = 1
),

offers AS (SELECT *, COUNT(*) OVER (PARTITION BY provider_id, curve_name, rate_date) AS tenors FROM points)
SELECT
    curve_name, tenor, tenor_months, rate_date, rate,
    next_date, valid_at, stale_after, provider_id, source_version, ingested_at
FROM offers
QUALIFY provider_id = FIRST_VALUE(provider_id) OVER (
    PARTITION BY curve_name, rate_date ORDER BY provider_rank, tenors DESC, valid_at DESC, provider_id
)
