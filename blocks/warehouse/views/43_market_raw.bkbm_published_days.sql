-- Days with a BKBM of which no tenor is carried forward.
SELECT rate_date
FROM market.v_benchmark_rates
WHERE rate_name = 'BKBM'
GROUP BY rate_date
HAVING MIN(quality_flag) = 'PUBLISHED'
