-- name: live_sample
SELECT load_seq FROM market_raw.live_runs WHERE source = 'sample'

-- name: empty_snapshot
-- The sample was served only while nothing else had been loaded, so its provider has no other rate.
INSERT INTO market_raw.fx_snapshots
SELECT MAX(snapshot_seq) + 1, 'ecb', MAX(written_at), MAX(known_at) FROM market_raw.fx_snapshots

-- name: retract_sample
INSERT INTO market_raw.retractions
SELECT load_seq, 'the sample has a warehouse of its own', 'brp', written_at, known_at
FROM market_raw.live_runs
WHERE source = 'sample'
