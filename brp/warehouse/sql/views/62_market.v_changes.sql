-- A proposal keeps its approver for ever. One to release holds lapses if they are settled in another way first.
WITH first_decisions AS (
    SELECT * FROM market_raw.decisions QUALIFY ROW_NUMBER() OVER (PARTITION BY subject_id ORDER BY decision_seq) = 1
),
undecided AS (
    SELECT * FROM market_raw.changes
    WHERE NOT is_applied AND change_id NOT IN (SELECT subject_id FROM market_raw.decisions)
),
lapsed AS (
    SELECT change_id
    FROM undecided
    JOIN market.v_holds ON kind IN ('release', 'load') AND POSITION(v_holds.id IN subject) > 0
    LEFT JOIN market_raw.last_decisions ON last_decisions.subject_id = v_holds.id
    WHERE status = 'retracted' OR (status IN ('released', 'dismissed') AND decision_seq > after_decision_seq)
    UNION
    SELECT change_id FROM undecided JOIN market.v_overrides ON v_overrides.id = subject
    WHERE status NOT IN ('proposed', 'approved')
)
SELECT
    changes.change_id AS id, kind, summary,
    CASE
        WHEN is_applied THEN 'applied'
        WHEN lapsed.change_id IS NOT NULL THEN 'lapsed'
        WHEN kind = 'write-back' AND last_decisions.decision = 'superseded' THEN 'superseded'
        ELSE COALESCE(first_decisions.decision, 'waiting')
    END AS status,
    proposed_by, CASE WHEN first_decisions.decision = 'approved' THEN first_decisions.decided_by END AS approved_by,
    changes.written_at AS proposed_at, changes.reason,
    first_decisions.decided_by, first_decisions.written_at AS decided_at,
    first_decisions.reason AS decision_reason, subject
FROM market_raw.changes
LEFT JOIN first_decisions ON first_decisions.subject_id = changes.change_id
LEFT JOIN market_raw.last_decisions ON last_decisions.subject_id = changes.change_id
LEFT JOIN lapsed ON lapsed.change_id = changes.change_id
