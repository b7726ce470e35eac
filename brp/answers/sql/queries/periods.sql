-- A command runs these queries as they are written, so they use only what both engines spell alike.

-- name: quotes
-- Every version of the quotes that some dates need, for a caller that picks each date's last one itself.
SELECT provider_id, base_currency, quote_currency, rate_date, next_date, fixing_at, valid_at, load_seq, mid_rate
FROM market_raw.live_fx_spot
WHERE next_date > $first_day AND rate_date <= $last_day

-- name: published_between
SELECT * EXCLUDE (calendar_date) FROM ({daily}) AS daily
WHERE calendar_date = rate_date AND rate_date BETWEEN $first_day AND $last_day
ORDER BY base_currency, quote_currency, rate_date

-- name: closes_in_force
SELECT * FROM market_raw.period_closes
QUALIFY close_seq = MAX(close_seq) OVER (PARTITION BY first_day, last_day)
ORDER BY first_day DESC, last_day

-- name: spans
SELECT provider_id, base_currency, quote_currency, MIN(rate_date) AS first_date, MAX(rate_date) AS last_date
FROM market_raw.live_fx_spot
GROUP BY provider_id, base_currency, quote_currency

-- name: last_date
-- The earlier of the last dates, in a range, on which each of two currencies has a rate.
SELECT LEAST(
    MAX(CASE WHEN $base IN (base_currency, quote_currency) THEN rate_date END),
    MAX(CASE WHEN $quote IN (base_currency, quote_currency) THEN rate_date END)
)
FROM market_raw.live_fx_spot
WHERE rate_date BETWEEN $first_day AND $last_day
