-- Days with a BKBM of which no tenor is carried forward.
SELECT rate_date
FROM market_raw.benchmarks
WHERE rate_name = 'BKBM'
GROUP BY rate_date
HAVING MIN(quality_flag) = 'PUBLISHED'
