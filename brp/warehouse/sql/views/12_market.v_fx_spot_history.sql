SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, FALSE AS is_derived,
    provider_id, source_version, ingested_at, rate_date
FROM market_raw.live_fx_spot
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, base_currency, quote_currency, fixing_at ORDER BY load_seq DESC) = 1
