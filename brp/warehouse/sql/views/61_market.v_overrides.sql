SELECT
    override_id AS id, base_currency, quote_currency, mid_rate, expires_at,
    CASE
        WHEN decision IN ('dismissed', 'superseded') THEN decision
        WHEN expires_at <= CURRENT_TIMESTAMP THEN 'expired'
        ELSE COALESCE(decision, 'proposed')
    END AS status,
    overrides.reason, proposed_by, overrides.written_at AS proposed_at,
    decided_by, last_decisions.reason AS decision_reason, last_decisions.written_at AS decided_at, approved_by
FROM market_raw.overrides
LEFT JOIN market_raw.last_decisions ON subject_id = override_id
LEFT JOIN (
    SELECT subject_id AS approved_id, MIN(decided_by) AS approved_by FROM market_raw.decisions
    WHERE decision = 'approved' GROUP BY subject_id
) AS approvals ON approved_id = override_id
