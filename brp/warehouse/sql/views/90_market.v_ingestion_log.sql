SELECT
    runs.run_id,
    counts.dataset AS data_type,
    counts.valid_at,
    COALESCE(counts.stored, 0) AS row_count,
    runs.provider_id,
    runs.written_at,
    COALESCE(counts.stored, 0) AS stored,
    COALESCE(counts.unchanged, 0) AS unchanged,
    COALESCE(counts.skipped, 0) AS skipped,
    COALESCE(counts.rejected, 0) AS rejected,
    COALESCE(counts.held, 0) AS held,
    CASE WHEN retractions.load_seq IS NULL THEN runs.status ELSE 'retracted' END AS status,
    runs.error_code,
    COALESCE(retractions.reason, runs.error, signatures.reason) AS reason,
    retractions.retracted_by,
    runs.source,
    runs.origin,
    runs.source_version,
    runs.trace_id,
    runs.load_seq,
    signatures.loaded_by,
    signatures.reason AS load_reason,
    hand_loads.load_seq IS NULL AS is_fetched
FROM market_raw.runs
LEFT JOIN market_raw.run_counts AS counts ON counts.load_seq = runs.load_seq
LEFT JOIN market_raw.retractions ON retractions.load_seq = runs.load_seq
LEFT JOIN market_raw.load_signatures AS signatures ON signatures.load_seq = runs.load_seq
LEFT JOIN market_raw.hand_loads ON hand_loads.load_seq = runs.load_seq
