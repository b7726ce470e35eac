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
-- Each provider's last snapshot, with a row for each leg of each rate, in order.
SELECT
    provider_id, base, quote, leg, rate_load_seq,
    quotes.row_id, load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at, stale_after
FROM (
    SELECT
        provider_id, base_currency AS base, quote_currency AS quote, load_seq AS rate_load_seq, leg,
        CASE WHEN leg = 1 THEN first_row_id ELSE second_row_id END AS row_id
    FROM market_raw.fx_candidates CROSS JOIN (SELECT 1 AS leg UNION ALL SELECT 2) AS legs
) AS rates
JOIN market_raw.fx_spot AS quotes ON quotes.row_id = rates.row_id
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, base, quote, leg ORDER BY load_seq DESC) = 1
ORDER BY provider_id, base, quote, leg
