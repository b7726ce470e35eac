-- Each of these takes the start and the end of one day.

-- name: scores
SELECT * FROM governance_meta.daily_quality_summary WHERE summary_date = $day ORDER BY domain, dataset

-- name: halts
-- Each check that failed during a halt. A halt lasts from the run of the monitor that found it to the next that did not.
WITH verdicts AS (
    SELECT
        dataset, monitor_seq, checked_at, passing_checks < threshold * total_checks AS is_halt,
        MIN(CASE WHEN passing_checks >= threshold * total_checks THEN checked_at END) OVER (
            PARTITION BY dataset ORDER BY monitor_seq DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
        ) AS ended_at
    FROM governance_meta.quality_runs
)
SELECT
    verdicts.dataset, check_name AS subject, MAX_BY(detail, verdicts.monitor_seq) AS detail,
    MIN(checked_at) AS first_at, ended_at AS last_at
FROM verdicts
JOIN governance_meta.check_results AS results
    ON results.monitor_seq = verdicts.monitor_seq AND results.dataset = verdicts.dataset
WHERE is_halt AND NOT passed AND checked_at < $until AND (ended_at IS NULL OR ended_at > $since)
GROUP BY verdicts.dataset, check_name, ended_at
ORDER BY verdicts.dataset, first_at, check_name

-- name: lapses
-- The stretches in which the monitor was overdue, so that every consumer was told to halt.
SELECT overdue_at, next_at FROM (
    SELECT overdue_at, LEAD(checked_at) OVER (ORDER BY monitor_seq) AS next_at
    FROM (SELECT DISTINCT monitor_seq, checked_at, overdue_at FROM governance_meta.quality_runs) AS runs
) AS spans
WHERE overdue_at < $until AND (next_at IS NULL OR (next_at > overdue_at AND next_at > $since))
ORDER BY overdue_at

-- name: breaks
SELECT * FROM governance_meta.reconciliation_breaks
WHERE detected_at < $until AND (closed_at IS NULL OR closed_at >= $since)
ORDER BY detected_at, dataset, subject

-- name: holds
SELECT * FROM market.v_holds
WHERE held_at < $until AND (status = 'open' OR COALESCE(decided_at, held_at) >= $since)
ORDER BY held_at, id

-- name: overrides
-- Those that were in force at some time of the day.
SELECT v_overrides.*, approved_at, CASE WHEN status IN ('approved', 'expired') THEN expires_at ELSE decided_at END AS ends_at
FROM market.v_overrides
JOIN (
    SELECT subject_id, MIN(written_at) AS approved_at FROM market_raw.decisions WHERE decision = 'approved' GROUP BY subject_id
) AS approvals ON subject_id = id
WHERE approved_at < $until AND CASE WHEN status IN ('approved', 'expired') THEN expires_at ELSE decided_at END >= $since
ORDER BY approved_at, id

-- name: failovers
SELECT DISTINCT message_seq, written_at, detail FROM market_raw.outbox
WHERE kind IN ('fx_provider_changed', 'fx_provider_returned') AND written_at >= $since AND written_at < $until
ORDER BY message_seq

-- name: changes
SELECT * FROM market.v_changes
WHERE (proposed_at >= $since AND proposed_at < $until) OR (decided_at >= $since AND decided_at < $until)
ORDER BY proposed_at, id
