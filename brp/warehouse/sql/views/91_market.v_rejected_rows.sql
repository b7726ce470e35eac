SELECT run_id, dataset, provider_id, rejects.error_code, reason, location, raw_row, origin, written_at, runs.load_seq
FROM market_raw.rejected_rows AS rejects
JOIN market_raw.runs ON runs.load_seq = rejects.load_seq
