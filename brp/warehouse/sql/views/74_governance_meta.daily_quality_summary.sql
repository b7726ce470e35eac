-- A row for each dataset and New Zealand day: its last score, its lowest, and how many runs found a halt.
WITH scored AS (
    SELECT *, CAST(ROUND(passing_checks / NULLIF(total_checks, 0), 4) AS NUMBER(5, 4)) AS score
    FROM governance_meta.quality_runs
    WHERE total_checks > 0
)

SELECT
    checked_on AS summary_date, domain, dataset,
    score AS quality_score,
    MIN(score) OVER (PARTITION BY checked_on, dataset) AS lowest_quality_score,
    COUNT(*) OVER (PARTITION BY checked_on, dataset) AS run_count,
    COUNT(CASE WHEN passing_checks < threshold * total_checks THEN 1 END) OVER (PARTITION BY checked_on, dataset)
        AS halt_count,
    open_breaks AS open_break_count
FROM scored
QUALIFY ROW_NUMBER() OVER (PARTITION BY checked_on, dataset ORDER BY monitor_seq DESC) = 1
