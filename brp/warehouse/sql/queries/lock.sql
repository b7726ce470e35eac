-- name: recent
-- The claims on a turn, and the places in its queue, that have not lapsed. The oldest comes first.
SELECT
    turn_id, name NOT LIKE '% queue' AS is_claim,
    MIN(written_at) AS began_at, MAX(CASE WHEN is_over THEN written_at END) AS ended_at
FROM market_raw.turns
WHERE name IN ($name, $queue) AND written_at > CURRENT_TIMESTAMP - INTERVAL '{seconds} SECOND'
GROUP BY turn_id, name
ORDER BY began_at, turn_id

-- name: mark
INSERT INTO market_raw.turns (name, turn_id, is_over, written_at) SELECT $name, $turn_id, $is_over, CURRENT_TIMESTAMP
