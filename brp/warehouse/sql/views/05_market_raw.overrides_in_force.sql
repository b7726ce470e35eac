-- Each in both directions, so that the two cannot disagree.
WITH approved AS (
    SELECT overrides.*, last_decisions.written_at AS approved_at
    FROM market_raw.overrides
    JOIN market_raw.last_decisions ON subject_id = override_id
    WHERE decision = 'approved' AND expires_at > CURRENT_TIMESTAMP
)

SELECT override_id, base_currency, quote_currency, mid_rate, FALSE AS is_derived, approved_at, expires_at FROM approved
UNION ALL
SELECT override_id, quote_currency, base_currency, inverse_rate, TRUE, approved_at, expires_at FROM approved
WHERE inverse_rate IS NOT NULL
