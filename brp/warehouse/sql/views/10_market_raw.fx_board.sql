-- The board as it stands now. Earlier formats made none, so for their moments it has the rates that they served.
WITH earlier_offers AS (
    SELECT
        base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
        provider_id, source_version, ingested_at, provider_rank, 1 AS one,
        CAST(first_row_id AS VARCHAR) || COALESCE(' ' || CAST(second_row_id AS VARCHAR), '') AS row_ids,
        stale_after < MAX(valid_at) OVER (PARTITION BY base_currency, quote_currency) AS is_overtaken
    FROM market_raw.served_fx_candidates
    UNION ALL
    SELECT
        base_currency, quote_currency, mid_rate, NULL, NULL, approved_at, expires_at, is_derived,
        'override', override_id, approved_at, 0, 1, '', FALSE
    FROM market_raw.overrides_in_force
),
latest AS (SELECT board_seq, 1 AS one FROM market_raw.fx_boards QUALIFY ROW_NUMBER() OVER (ORDER BY board_seq DESC) = 1)
SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    provider_id, source_version, ingested_at, in_place_of, exact_mid, row_ids
FROM market_raw.fx_board_rates AS rates
JOIN latest ON latest.board_seq = rates.board_seq
WHERE from_at <= CURRENT_TIMESTAMP AND CURRENT_TIMESTAMP < until_at
UNION ALL
SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    provider_id, source_version, ingested_at, NULL, NULL, row_ids
FROM earlier_offers
LEFT JOIN latest ON latest.one = earlier_offers.one
WHERE latest.one IS NULL
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY base_currency, quote_currency
    ORDER BY is_overtaken, provider_rank, valid_at DESC, is_derived, provider_id
) = 1
