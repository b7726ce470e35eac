-- name: newest
SELECT * FROM market.{view}
QUALIFY rate_date = MAX(rate_date) OVER (PARTITION BY {curve})
ORDER BY {curve}, {order}

-- name: on_day
-- A rate stands until its provider's next publication day.
SELECT * FROM market.{view}
WHERE rate_date <= $day AND $day < next_date
QUALIFY rate_date = MAX(rate_date) OVER (PARTITION BY {curve})
ORDER BY {curve}, {order}

-- name: history
SELECT * FROM market.{view} ORDER BY rate_date, {curve}, {order}
