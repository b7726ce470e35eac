-- The best-ranked provider, until another has a rate dated after its stale_after. No clock takes part.
WITH offers AS (
    SELECT
        rates.*,
        served_runs.provider_rank,
        rates.stale_after < MAX(rates.valid_at) OVER (PARTITION BY base_currency, quote_currency) AS is_overtaken
    FROM market_raw.fx_candidates AS rates
    JOIN market_raw.served_runs ON served_runs.load_seq = rates.load_seq
)
SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    provider_id, source_version, ingested_at
FROM offers
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY base_currency, quote_currency
    ORDER BY is_overtaken, provider_rank, valid_at DESC, is_derived, provider_id
) = 1
