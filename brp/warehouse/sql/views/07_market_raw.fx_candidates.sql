-- Each provider's newest rate for each pair.
SELECT rates.*, runs.provider_id, runs.source_version, runs.written_at AS ingested_at
FROM market_raw.fx_snapshot_rates AS rates
JOIN (
    SELECT MAX(snapshot_seq) AS snapshot_seq FROM market_raw.fx_snapshots GROUP BY provider_id
) AS latest ON latest.snapshot_seq = rates.snapshot_seq
JOIN market_raw.runs ON runs.load_seq = rates.load_seq
