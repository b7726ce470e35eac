SELECT breaks.*, closed_at, CASE WHEN closed_at IS NULL THEN 'open' ELSE 'closed' END AS status
FROM governance_meta.breaks
LEFT JOIN governance_meta.break_closures ON break_closures.break_id = breaks.break_id
