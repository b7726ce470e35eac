-- A command runs these queries as they are written, so they use only what both engines spell alike.

-- name: day_closes
-- Each provider's closing quote of a pair on each of its dates, with the rate as a whole number of hundred-millionths.
-- That is its last quote of the date or, for an intraday feed under BRP_FX_CLOSE, its last up to that time.
-- If it quotes a pair in both directions, one of them decides both.
SELECT
    provider_id, base_currency, quote_currency, COALESCE(close_date, rate_date) AS rate_date,
    CASE WHEN close_date <> rate_date THEN next_close_date ELSE next_date END AS next_date,
    fixing_at, valid_at, stale_after, row_id,
    CAST(CAST(mid_rate AS DECIMAL(28, 8)) * 100000000 AS BIGINT) AS units
FROM {quotes} AND {is_possible}
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY
        provider_id, LEAST(base_currency, quote_currency), GREATEST(base_currency, quote_currency),
        COALESCE(close_date, quotes.rate_date)
    ORDER BY fixing_at DESC, load_seq DESC, mid_rate DESC
) = 1

-- name: quotes_before_close
market_raw.live_fx_spot AS quotes
LEFT JOIN (
    SELECT load_seq AS intraday_seq, fx_close AS close_in_force FROM market_raw.intraday_loads
    CROSS JOIN (SELECT fx_close FROM market_raw.policies QUALIFY ROW_NUMBER() OVER (ORDER BY policy_seq DESC) = 1) AS policy
    WHERE fx_close IS NOT NULL
) AS intraday ON intraday_seq = load_seq
LEFT JOIN market_raw.fx_close_days ON fx_close = close_in_force AND quoted_on = rate_date
WHERE {among} AND (close_date IS NULL OR valid_at BETWEEN opens_at AND closes_at)

-- name: is_of_a_closing_time
-- Finding these times first leaves few quotes to be ranked, which is several times as fast for an intraday feed.
fixing_at IN (
    SELECT MAX(fixing_at) FROM {quotes}
    GROUP BY provider_id, base_currency, quote_currency, COALESCE(close_date, quotes.rate_date)
)

-- name: bears_on_pair
-- A quote bears on a pair only if it links one of the pair's currencies to a currency that is quoted against both.
(base_currency IN ($base, $quote) OR quote_currency IN ($base, $quote))
AND CASE WHEN base_currency IN ($base, $quote) THEN quote_currency ELSE base_currency END IN (
    SELECT CASE WHEN base_currency IN ($base, $quote) THEN quote_currency ELSE base_currency END AS other
    FROM (SELECT DISTINCT base_currency, quote_currency FROM market_raw.fx_spot WHERE {when}) AS pairs
    WHERE base_currency IN ($base, $quote) OR quote_currency IN ($base, $quote)
    GROUP BY other
    HAVING other IN ($base, $quote)
        OR COUNT(DISTINCT CASE WHEN base_currency IN ($base, $quote) THEN base_currency ELSE quote_currency END) = 2
)

-- name: from_homes
SELECT *, NULL AS target FROM legs WHERE base_currency IN ({homes})

-- name: from_asked
-- The table `asked` has the pairs and the dates that are wanted.
SELECT legs.*, target FROM legs JOIN asked ON source = base_currency AND asked_date = rate_date

-- name: routes
-- Each provider's rate on each date from the `starts` to other currencies, as a fraction to be divided.
-- `route` is 0 for a published rate, 1 for an inverted one and 2 for a cross.
-- A cross's legs must have been fresh together.
-- `power` counts the legs that are multiplied, less those that are divided by.
WITH day_closes AS ({day_closes}),
legs AS (
    SELECT
        * EXCLUDE (base_currency, quote_currency),
        CASE WHEN power = 1 THEN base_currency ELSE quote_currency END AS base_currency,
        CASE WHEN power = 1 THEN quote_currency ELSE base_currency END AS quote_currency,
        CASE WHEN power = 1 THEN units ELSE 1 END AS above,
        CASE WHEN power = 1 THEN 1 ELSE units END AS below
    FROM day_closes
    CROSS JOIN (SELECT 1 AS power UNION ALL SELECT -1) AS directions
),
starts AS ({starts}),
outward AS (
    SELECT
        provider_id, base_currency, quote_currency, rate_date, next_date, fixing_at, valid_at, stale_after,
        FALSE AS is_apart, CAST(above AS DECIMAL(37, 0)) AS above, CAST(below AS DECIMAL(37, 0)) AS below, power,
        CASE WHEN power = 1 THEN 0 ELSE 1 END AS route, '' AS common, row_id AS first_row_id, row_id AS last_row_id
    FROM {direct}
    UNION ALL
    SELECT
        one.provider_id, one.base_currency, two.quote_currency, one.rate_date, LEAST(one.next_date, two.next_date),
        LEAST(one.fixing_at, two.fixing_at), LEAST(one.valid_at, two.valid_at), LEAST(one.stale_after, two.stale_after),
        CASE WHEN one.fixing_at = two.fixing_at THEN FALSE ELSE ABS(DATEDIFF('millisecond', one.fixing_at, two.fixing_at)) > 300000 END,
        CAST(one.above AS DECIMAL(37, 0)) * two.above, CAST(one.below AS DECIMAL(37, 0)) * two.below,
        one.power + two.power, 2, one.quote_currency, one.row_id, two.row_id
    FROM starts AS one
    JOIN legs AS two
        ON two.provider_id = one.provider_id AND two.rate_date = one.rate_date AND two.base_currency = one.quote_currency
        AND {onward}
    WHERE GREATEST(one.valid_at, two.valid_at) <= LEAST(one.stale_after, two.stale_after)
),
both_ways AS (
    SELECT * FROM outward
    UNION ALL
    SELECT
        provider_id, quote_currency, base_currency, rate_date, next_date, fixing_at, valid_at, stale_after,
        is_apart, below, above, -power, CASE WHEN route = 2 THEN 2 ELSE 1 - route END, common, last_row_id, first_row_id
    FROM outward
    WHERE {turned}
),
fractions AS (
    SELECT
        *,
        above * CAST(CASE power
            WHEN -2 THEN 1000000000000000000000000 WHEN -1 THEN 10000000000000000 WHEN 0 THEN 100000000 ELSE 1
        END AS DECIMAL(37, 0)) AS dividend,
        below * CASE WHEN power = 2 THEN 100000000 ELSE 1 END AS divisor
    FROM both_ways
    WHERE {wanted}
)
SELECT *, route > 0 AND CAST(dividend AS DOUBLE) / CAST(divisor AS DOUBLE) < 99999.5 AS is_too_small
FROM fractions
WHERE route = 0 OR CAST(dividend AS DOUBLE) / CAST(divisor AS DOUBLE) < 999999999000000000
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY provider_id, base_currency, quote_currency, rate_date
    ORDER BY is_too_small, is_apart, fixing_at DESC, route, common = 'USD' DESC, common = 'EUR' DESC, common DESC
) = 1

-- name: of_provider
SELECT *, 1 AS provider_rank FROM {rows} AS rates WHERE provider_id = $provider_id

-- name: chosen
-- The one rate of each pair for each calendar date. A rate stands until its provider's next publication day, which is
-- within ten days. A rate that went stale while another provider was still quoting gives way to that one. So do a
-- frozen rate, which was never fresh, and a cross whose legs are not of one fixing.
SELECT offers.* EXCLUDE (is_cut_short), rate_date + digit AS calendar_date
FROM (
    SELECT
        *,
        stale_after < MAX(valid_at) OVER (PARTITION BY base_currency, quote_currency, rate_date)
            OR stale_after <= valid_at AS is_cut_short
    FROM ({offers}) AS offers
) AS offers
JOIN ({digits}) AS digits ON digit < DATEDIFF('day', rate_date, next_date)
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY base_currency, quote_currency, rate_date + digit
    ORDER BY is_too_small, is_cut_short, is_apart, provider_rank, rate_date DESC, route, valid_at DESC, provider_id
) = 1

-- name: daily
SELECT
    base_currency, quote_currency, calendar_date, rate_date, quotient AS mid_rate, route > 0 AS is_derived,
    provider_id, valid_at, stale_after
FROM ({divided}) AS rates
WHERE NOT is_too_small

-- name: on_publication_days
-- A row for a weekend, or for a day that the one before it covers, is not one of its provider's days.
SELECT * FROM ({offers}) AS offers
WHERE {weekday} < 5
QUALIFY COALESCE(
    LAG(next_date) OVER (PARTITION BY provider_id, base_currency, quote_currency ORDER BY rate_date), rate_date
) <= rate_date

-- name: by_provider
SELECT provider_id, base_currency, quote_currency, rate_date, valid_at, quotient AS mid_rate FROM ({offers}) AS offers
WHERE NOT is_too_small AND rate_date BETWEEN $first_day AND $last_day
ORDER BY provider_id, rate_date

-- name: period_sums
-- Each provider's days in each period. A gap is a weekday before a rate on which an earlier rate no longer stands.
-- No market is open on 1 January, so a history may start after it. One rate that is too small to give spoils the period.
WITH offered AS (
    SELECT
        *,
        {first_day} AS first_day,
        {last_day} AS last_day,
        LAG(next_date) OVER (PARTITION BY provider_id, base_currency, quote_currency ORDER BY rate_date) AS was_due,
        CASE {weekday} WHEN 0 THEN rate_date - 3 WHEN 6 THEN rate_date - 2 ELSE rate_date - 1 END AS weekday_before
    FROM ({offers}) AS offers
)
SELECT
    base_currency, quote_currency, first_day, last_day, provider_id, provider_rank,
    CAST(SUM(CAST(quotient AS DECIMAL(28, 8)) * 100000000) AS DECIMAL(37, 0)) AS dividend,
    COUNT(*) AS divisor,
    MAX_BY(quotient, rate_date) AS end_rate,
    MIN(rate_date) AS first_date,
    MAX(rate_date) AS end_date,
    MAX(valid_at) AS valid_at,
    MAX(stale_after) AS stale_after,
    MAX(route) AS route,
    MAX(next_date) > last_day AS reaches_end,
    COUNT_IF(
        weekday_before >= GREATEST(first_day, COALESCE(was_due, first_day))
        AND NOT (MONTH(weekday_before) = 1 AND DAY(weekday_before) = 1 AND weekday_before = first_day)
    ) > 0 AS has_gaps
FROM offered
WHERE rate_date BETWEEN first_day AND last_day
GROUP BY base_currency, quote_currency, first_day, last_day, provider_id, provider_rank
HAVING COUNT_IF(is_too_small) = 0

-- name: periods
-- A period comes whole from one provider. One that stops short, or has under four fifths of the days, comes last.
-- As for a date, one whose last rate went stale while another provider was still quoting gives way to that one.
SELECT
    first_day, last_day, base_currency, quote_currency, quotient AS average_rate, end_rate, divisor AS days,
    first_date, end_date, provider_id, route > 0 AS is_derived, reaches_end AND NOT has_gaps AS is_complete, has_gaps
FROM (
    SELECT
        *,
        5 * divisor < 4 * MAX(divisor) OVER (PARTITION BY base_currency, quote_currency, first_day) AS is_fragment,
        stale_after < MAX(valid_at) OVER (PARTITION BY base_currency, quote_currency, first_day)
            OR stale_after <= valid_at AS is_cut_short
    FROM ({averages}) AS averages
) AS offers
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY base_currency, quote_currency, first_day
    ORDER BY is_fragment, NOT reaches_end, is_cut_short, provider_rank, route, has_gaps, valid_at DESC, provider_id
) = 1

-- name: closes
-- Every figure of every close.
SELECT
    period, first_day, last_day, base_currency, quote_currency, average_rate, end_rate, days, first_date, end_date, provider_id, is_derived, is_complete, has_gaps,
    period_closes.close_seq, closed_by, reason, written_at AS closed_at,
    period_closes.close_seq = MAX(period_closes.close_seq) OVER (PARTITION BY first_day, last_day) AS is_in_force
FROM market_raw.period_closes
JOIN market_raw.period_close_rates ON period_close_rates.close_seq = period_closes.close_seq

-- name: as_closed
-- A closed figure stands. If the `live` one has come to differ, that is shown beside it as a restatement.
WITH live AS ({live}),
closed AS (SELECT * FROM market.v_fx_closes WHERE is_in_force AND {which}),
compared AS (
    SELECT
        closed.*, live.average_rate AS live_average_rate, live.end_rate AS live_end_rate, live.provider_id AS live_provider_id,
        live.days IS NULL
            OR live.average_rate <> closed.average_rate OR live.end_rate <> closed.end_rate
            OR live.days <> closed.days OR live.provider_id <> closed.provider_id AS is_restated
    FROM closed
    LEFT JOIN live
        ON live.base_currency = closed.base_currency AND live.quote_currency = closed.quote_currency
        AND live.first_day = closed.first_day
)
SELECT
    first_day, last_day, base_currency, quote_currency, average_rate, end_rate, days, first_date, end_date, provider_id, is_derived, is_complete, has_gaps,
    closed_by, closed_at, is_restated,
    CASE WHEN is_restated THEN live_average_rate END AS restated_average_rate,
    CASE WHEN is_restated THEN live_end_rate END AS restated_end_rate,
    CASE WHEN is_restated THEN live_provider_id END AS restated_provider_id
FROM compared
UNION ALL
SELECT live.*, NULL, NULL, FALSE, NULL, NULL, NULL
FROM live
LEFT JOIN closed
    ON live.base_currency = closed.base_currency AND live.quote_currency = closed.quote_currency
    AND live.first_day = closed.first_day
WHERE closed.first_day IS NULL

-- name: monthly
SELECT CAST(YEAR(first_day) AS VARCHAR) || '-' || LPAD(CAST(MONTH(first_day) AS VARCHAR), 2, '0') AS period, *
FROM ({as_closed}) AS months

-- name: digits
SELECT 0 AS digit UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4
UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9

-- name: weekday
/* Monday is 0, whichever day the engine's weeks start on. */ MOD(DATEDIFF('day', CAST('1900-01-01' AS DATE), rate_date), 7)
