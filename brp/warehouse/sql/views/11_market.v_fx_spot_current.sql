-- An approved override; else the best-ranked provider, until another has a rate dated after its stale_after.
WITH offers AS (
    SELECT
        base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
        provider_id, source_version, ingested_at, provider_rank,
        stale_after < MAX(valid_at) OVER (PARTITION BY base_currency, quote_currency) AS is_overtaken
    FROM market_raw.served_fx_candidates
    UNION ALL
    SELECT
        base_currency, quote_currency, mid_rate, NULL, NULL, approved_at, expires_at, is_derived,
        'override', override_id, approved_at, 0, FALSE
    FROM market_raw.overrides_in_force
)

SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    provider_id, source_version, ingested_at
FROM offers
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY base_currency, quote_currency
    ORDER BY is_overtaken, provider_rank, valid_at DESC, is_derived, provider_id
) = 1
