-- Each run of the monitor repeats every check, so the last run has each one's latest result.
WITH latest AS (
    SELECT * FROM governance_meta.quality_runs QUALIFY RANK() OVER (ORDER BY monitor_seq DESC) = 1
)

SELECT
    dataset,
    CAST(ROUND(passing_checks / NULLIF(total_checks, 0), 4) AS NUMBER(5, 4)) AS quality_score,
    total_checks > 0 AND (passing_checks < config_value * total_checks OR overdue_at < CURRENT_TIMESTAMP) AS halt_required,
    passing_checks, total_checks, config_value AS threshold, checked_at, overdue_at
FROM latest
JOIN governance_meta.config ON config_key = 'fr_226_quality_threshold' AND effective_to IS NULL
