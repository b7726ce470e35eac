-- name: newest
SELECT * FROM {view}
QUALIFY rate_date = MAX(rate_date) OVER (PARTITION BY {curve})
ORDER BY {curve}

-- name: on_day
-- A rate stands until its provider's next publication day.
SELECT * FROM {view}
WHERE rate_date <= $day AND $day < next_date
QUALIFY rate_date = MAX(rate_date) OVER (PARTITION BY {curve})
ORDER BY {curve}

-- name: history
SELECT * FROM {view} ORDER BY rate_date, {curve}

-- name: between
SELECT * FROM {view} WHERE {dated_by} BETWEEN $first_day AND $last_day ORDER BY {dated_by}, {order}

-- name: of_series
SELECT * FROM {view} WHERE {is_series} AND rate_date BETWEEN $first_day AND $last_day ORDER BY rate_date

-- name: by_provider
-- Every provider's latest version of one series, whether or not it may be served.
SELECT provider_id, rate_date, valid_at, {value}
FROM market_raw.live_{table}
WHERE {is_series} AND rate_date BETWEEN $first_day AND $last_day
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, fixing_at ORDER BY load_seq DESC) = 1
ORDER BY provider_id, fixing_at

-- name: curve_up_to
-- The newest curve of a date or before it.
SELECT * FROM {view} WHERE {is_curve} AND rate_date <= $day QUALIFY rate_date = MAX(rate_date) OVER ()

-- name: curve_date
SELECT MAX(rate_date) FROM {view} WHERE {name} = $name AND rate_date <= $last_day AND next_date > $first_day

-- name: one_curve
SELECT * FROM ({points}) AS points WHERE {name} = $name AND rate_date = $rate_date
