SELECT dataset, break_type, place, subject, detail, detected_at
FROM governance_meta.reconciliation_breaks
WHERE closed_at IS NULL
UNION ALL
SELECT results.dataset, 'failed_check', 'warehouse', check_name, detail, checked_at
FROM governance_meta.check_results AS results
JOIN governance_meta.quality_runs AS runs ON runs.monitor_seq = results.monitor_seq AND runs.dataset = results.dataset
WHERE NOT passed AND runs.monitor_seq = (SELECT MAX(monitor_seq) FROM governance_meta.quality_runs)
