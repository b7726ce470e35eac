-- name: newest_times
SELECT DISTINCT MAX(fixing_at) AS newest_at
FROM market_raw.fx_spot AS rates
JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
WHERE provider_id = $provider_id
GROUP BY base_currency, quote_currency

-- name: alive_between
SELECT * FROM market_raw.fx_spot WHERE stale_after >= ${first} AND fixing_at <= ${last}

-- name: legs
SELECT row_id, rates.load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at, stale_after
FROM ({spans}) AS rates
JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
WHERE provider_id = $provider_id
QUALIFY ROW_NUMBER() OVER (PARTITION BY base_currency, quote_currency, fixing_at ORDER BY rates.load_seq DESC) = 1

-- name: snapshot
SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    first_row_id, second_row_id, load_seq
FROM market_raw.fx_candidates
WHERE provider_id = $provider_id

-- name: quotes_on
-- A rate stands until its provider's next publication day.
SELECT
    row_id, rates.load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at,
    stale_after, rate_date, provider_id, provider_rank, source_version, written_at AS ingested_at
FROM market_raw.fx_spot AS rates
JOIN market_raw.served_runs ON served_runs.load_seq = rates.load_seq
WHERE rate_date <= $day AND $day < next_date
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY provider_id, base_currency, quote_currency, fixing_at ORDER BY rates.load_seq DESC
) = 1
