-- A hold whose every load has been retracted is closed with them. Only a jump or a surprise has an accepted value.
SELECT
    holds.hold_id AS id, dataset, runs.provider_id, series, rate_date, valid_at, held_value,
    CASE WHEN COALESCE(cause, 'jump') IN ('jump', 'surprise') THEN accepted_value END AS accepted_value,
    holds.reason,
    SUM(row_count) OVER (PARTITION BY holds.hold_id) AS rows_held,
    COALESCE(NULLIF(decision, 'reopened'), CASE WHEN live_runs.load_seq IS NULL THEN 'retracted' ELSE 'open' END) AS status,
    MIN(runs.written_at) OVER (PARTITION BY holds.hold_id) AS held_at,
    CASE WHEN COALESCE(decision, 'reopened') = 'reopened' AND retracted_by IS NOT NULL THEN retracted_by ELSE decided_by END AS decided_by,
    CASE WHEN COALESCE(decision, 'reopened') = 'reopened' AND retracted_by IS NOT NULL THEN retractions.reason ELSE last_decisions.reason END AS decision_reason,
    CASE WHEN COALESCE(decision, 'reopened') = 'reopened' AND retracted_by IS NOT NULL THEN retractions.written_at ELSE last_decisions.written_at END AS decided_at,
    runs.run_id, runs.source_version, COALESCE(cause, 'jump') AS cause
FROM market_raw.holds
JOIN market_raw.runs ON runs.load_seq = holds.load_seq
LEFT JOIN market_raw.live_runs ON live_runs.load_seq = holds.load_seq
LEFT JOIN market_raw.retractions ON retractions.load_seq = holds.load_seq
LEFT JOIN market_raw.hold_causes ON hold_causes.hold_id = holds.hold_id
LEFT JOIN market_raw.last_decisions ON subject_id = holds.hold_id
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY holds.hold_id ORDER BY live_runs.load_seq IS NULL, holds.load_seq DESC, valid_at DESC
) = 1
