SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    provider_id, source_version, ingested_at, in_place_of
FROM market_raw.fx_board
