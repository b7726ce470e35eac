-- name: quotes_on
-- A rate stands until its provider's next publication day.
SELECT
    row_id, load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at,
    stale_after, rate_date, provider_id, source_version, ingested_at
FROM market_raw.live_fx_spot
WHERE rate_date <= $day AND $day < next_date
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, base_currency, quote_currency, fixing_at ORDER BY load_seq DESC) = 1

-- name: current
SELECT * FROM market.v_fx_spot_current ORDER BY base_currency, quote_currency

-- name: quotes_by_id
SELECT
    row_id, load_seq, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, fixing_at, valid_at,
    stale_after, rate_date, provider_id, source_version, ingested_at
FROM market_raw.live_fx_spot
WHERE row_id IN ($first_row_id, $second_row_id)

-- name: of_provider
SELECT
    base_currency, quote_currency, mid_rate, bid_rate, ask_rate, valid_at, stale_after, is_derived,
    provider_id, source_version, ingested_at
FROM market_raw.fx_candidates
WHERE provider_id = $provider_id
ORDER BY base_currency, quote_currency

-- name: current_with_dates
-- An override has no publisher, and so no business date.
SELECT served.*, legs.rate_date
FROM market.v_fx_spot_current AS served
LEFT JOIN market_raw.fx_candidates AS offers USING (base_currency, quote_currency, provider_id)
LEFT JOIN (SELECT row_id, rate_date FROM market_raw.fx_spot WHERE row_id >= $least_row_id) AS legs
    ON legs.row_id = offers.first_row_id
ORDER BY served.base_currency, served.quote_currency

-- name: least_current_row_id
SELECT COALESCE(MIN(first_row_id), 0) FROM market_raw.fx_candidates

-- name: quoting_both
-- The providers that have quoted each of two currencies. Their newest rates have every pair that they ever published.
SELECT provider_id FROM market_raw.fx_candidates
GROUP BY provider_id
HAVING COUNT_IF($base IN (base_currency, quote_currency)) > 0 AND COUNT_IF($quote IN (base_currency, quote_currency)) > 0
