-- A command runs these queries as they are written, so they use only what both engines spell alike.

-- name: chosen_on
SELECT base_currency, quote_currency, rate_date, is_too_small, first_row_id, last_row_id
FROM ({chosen}) AS chosen
WHERE calendar_date = $first_day
ORDER BY base_currency, quote_currency

-- name: quotes
-- Every version of the quotes that stand on some dates.
SELECT
    provider_id, base_currency, quote_currency, rate_date, next_date, fixing_at,
    CAST(mid_rate AS DECIMAL(18, 8)) AS mid_rate
FROM market_raw.live_fx_spot
WHERE next_date > $first_day AND rate_date <= $last_day

-- name: provider_ranks
SELECT * FROM market_raw.provider_ranks

-- name: asked
-- The dates of the rates that might stand on each date of a frame.
SELECT DISTINCT from_currency AS source, to_currency AS target, rate_date AS asked_date
FROM amounts
JOIN (
    SELECT DISTINCT rate_date, rate_date + digit AS stands_on
    FROM (SELECT DISTINCT rate_date, next_date FROM closes) AS spans
    JOIN ({digits}) AS digits ON digit < DATEDIFF('day', rate_date, next_date)
) AS days ON stands_on = "on"

-- name: for_a_frame
SELECT row_index, dividend, divisor, rate_date, provider_id
FROM amounts
JOIN ({chosen}) AS chosen ON base_currency = from_currency AND quote_currency = to_currency AND calendar_date = "on"

-- name: open_holds_between
SELECT DISTINCT hold_id FROM market_raw.held_fx_spot
WHERE rate_date BETWEEN $first_day AND $last_day AND hold_id IN (SELECT id FROM market.v_holds WHERE status = 'open')
ORDER BY hold_id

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
