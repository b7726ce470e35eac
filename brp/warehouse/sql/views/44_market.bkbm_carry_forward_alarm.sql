-- As of the last run of bkbm_ingest or carry_forward_monitor: those know the calendar and the clock.
WITH latest AS (SELECT MAX(rate_date) AS published_on FROM market_raw.bkbm_published_days)
SELECT
    COUNT(DISTINCT days.rate_date) AS consecutive_carry_forward_days,
    COUNT(DISTINCT days.rate_date) >= 2 AS alarm,
    MAX(published_on) AS last_published_on,
    MAX(days.rate_date) AS last_missed_on
FROM latest
LEFT JOIN market_raw.bkbm_days AS days ON days.rate_date > COALESCE(published_on, CAST('1900-01-01' AS DATE))
