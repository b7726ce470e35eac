-- name: in_force
SELECT policy_seq, entries
FROM market_raw.policies
JOIN market_raw.policy_entries ON policy_entries.digest = policies.digest
WHERE after_load_seq < $load_seq
ORDER BY policy_seq DESC
LIMIT 1

-- name: entries
SELECT entries FROM market_raw.policy_entries WHERE digest = $digest LIMIT 1

-- name: authors
SELECT set_by, reason, written_at FROM market_raw.policies WHERE policy_seq = $version

-- name: thresholds
SELECT config_key, config_value FROM governance_meta.config WHERE effective_to IS NULL
