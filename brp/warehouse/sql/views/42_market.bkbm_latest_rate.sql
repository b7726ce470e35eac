SELECT *
FROM market_raw.published_benchmarks
WHERE rate_name = 'BKBM'
QUALIFY ROW_NUMBER() OVER (PARTITION BY tenor ORDER BY rate_date DESC) = 1
