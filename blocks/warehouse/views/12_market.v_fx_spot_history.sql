SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, FALSE AS is_derived,
    provider_id, source_version, written_at AS ingested_at, rate_date
FROM market_raw.fx_spot AS rates
JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY provider_id, base_currency, quote_currency, fixing_at ORDER BY rates.load_seq DESC
) = 1
