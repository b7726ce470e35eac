-- name: newest_times
SELECT MAX(fixing_at) AS fixing_at
FROM market_raw.live_fx_spot
WHERE provider_id = $provider_id
GROUP BY base_currency, quote_currency

-- name: alive_between
SELECT * FROM market_raw.live_fx_spot WHERE stale_after >= ${first} AND fixing_at <= ${last}

-- name: legs
SELECT row_id, load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at, stale_after
FROM ({spans}) AS rates
WHERE provider_id = $provider_id
QUALIFY ROW_NUMBER() OVER (PARTITION BY base_currency, quote_currency, fixing_at ORDER BY load_seq DESC) = 1

-- name: snapshots
-- Each provider's last snapshot, with the time of the quote that each rate rests on.
SELECT
    provider_id, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    first_row_id, second_row_id, load_seq, fixing_at
FROM market_raw.fx_candidates
JOIN (SELECT row_id, fixing_at FROM market_raw.fx_spot) AS legs ON legs.row_id = first_row_id
