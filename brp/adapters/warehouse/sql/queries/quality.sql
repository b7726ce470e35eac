-- name: config
SELECT config_value FROM governance_meta.config WHERE config_key = $key AND effective_to IS NULL

-- name: open_breaks
SELECT * FROM governance_meta.reconciliation_breaks WHERE closed_at IS NULL

-- name: fx_gaps
SELECT * FROM market.v_gaps WHERE dataset = 'fx_spot'

-- name: recent_fx
SELECT provider_id, base_currency, quote_currency, mid_rate, valid_at, stale_after, is_derived
FROM market.v_fx_spot_history
WHERE rate_date >= $since
UNION ALL
SELECT provider_id, base_currency, quote_currency, mid_rate, valid_at, stale_after, is_derived
FROM market_raw.fx_candidates
WHERE is_derived

-- name: has_written_to
SELECT COUNT(*) > 0 FROM market.v_writeback_log WHERE target_table = $target_table AND target = $target

-- name: unserved
SELECT DISTINCT provider_id
FROM market_raw.live_{table}
WHERE provider_id NOT IN (SELECT provider_id FROM market_raw.served_{table})
ORDER BY provider_id

-- name: has_loaded
SELECT COUNT(*) > 0 FROM market_raw.runs

-- name: table
SELECT {columns} FROM {table}

-- name: any_row
SELECT 1 AS one FROM {view} LIMIT 1
