-- name: recent
SELECT turn_id, MAX(CASE WHEN is_over THEN 1 ELSE 0 END) = 1 AS is_over
FROM market_raw.turns
WHERE name = $name AND written_at > CURRENT_TIMESTAMP - INTERVAL '{seconds} SECOND'
GROUP BY turn_id

-- name: mark
INSERT INTO market_raw.turns (name, turn_id, is_over, written_at) SELECT $name, $turn_id, $is_over, CURRENT_TIMESTAMP
