-- name: published_days
SELECT rate_date FROM market_raw.bkbm_published_days

-- name: recorded_days
SELECT DISTINCT rate_date, outcome FROM market_raw.bkbm_days

-- name: on_day
SELECT tenor, rate, quality_flag, valid_at FROM market_raw.benchmarks
WHERE rate_name = 'BKBM' AND rate_date = $day
ORDER BY tenor

-- name: has_fixing_by
SELECT COUNT(*) > 0 FROM market_raw.published_benchmarks WHERE rate_name = 'BKBM' AND rate_date <= $day

-- name: alarm
SELECT * FROM market.bkbm_carry_forward_alarm
