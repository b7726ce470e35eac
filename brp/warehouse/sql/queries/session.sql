-- name: opening
SELECT
    CURRENT_TIMESTAMP AS engine_at,
    (SELECT MAX(known_at) FROM market_raw.moments WHERE known_at NOT IN (SELECT wrong_at FROM market_raw.redated_moments)) AS stamped_at,
    (SELECT MAX(answered_for) FROM market_raw.answered_moments) AS answered_for,
    (SELECT MAX_BY(version, step) FROM market_raw.schema_migrations) AS format_version{lasts}

-- name: since
-- The stamps that stand, from the last one before a time.
SELECT known_at FROM market_raw.moments
WHERE known_at NOT IN (SELECT wrong_at FROM market_raw.redated_moments)
    AND known_at >= (SELECT MAX(known_at) FROM market_raw.moments WHERE known_at <= $moment)
ORDER BY known_at

-- name: known_by
SELECT * FROM {table}
WHERE known_at <= {then} OR known_at IN (SELECT wrong_at FROM market_raw.redated_moments WHERE known_at <= {then})

-- name: last
SELECT COALESCE(MAX({column}), 0) FROM {table}
