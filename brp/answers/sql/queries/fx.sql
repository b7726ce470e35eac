-- name: current
SELECT * EXCLUDE (exact_mid, row_ids) FROM market_raw.fx_board ORDER BY base_currency, quote_currency

-- name: quotes_by_id
SELECT
    row_id, load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at,
    stale_after, rate_date, provider_id, source_version, ingested_at
FROM market_raw.live_fx_spot
WHERE row_id IN ({row_ids})

-- name: on_the_board
SELECT * FROM market_raw.fx_board WHERE base_currency = $base AND quote_currency = $quote

-- name: current_with_dates
-- A rate has the date of its first leg. An override has no publisher, and so no business date.
SELECT board.* EXCLUDE (exact_mid), legs.rate_date
FROM market_raw.fx_board AS board
LEFT JOIN (SELECT row_id, rate_date FROM market_raw.fx_spot WHERE row_id >= $least_row_id) AS legs
    ON CAST(legs.row_id AS VARCHAR) = SPLIT_PART(board.row_ids, ' ', 1)
ORDER BY board.base_currency, board.quote_currency

-- name: least_current_row_id
SELECT COALESCE(MIN(first_row_id), 0) FROM market_raw.fx_candidates

-- name: quoting_both
-- The providers that have quoted each of two currencies. Their newest rates have every pair that they ever published.
SELECT provider_id FROM market_raw.fx_candidates
GROUP BY provider_id
HAVING COUNT_IF($base IN (base_currency, quote_currency)) > 0 AND COUNT_IF($quote IN (base_currency, quote_currency)) > 0
