-- name: config
SELECT config_value FROM governance_meta.config WHERE config_key = $key AND effective_to IS NULL

-- name: open_breaks
SELECT * FROM governance_meta.reconciliation_breaks WHERE closed_at IS NULL

-- name: fx_gaps
-- A provider's gaps, each with the days within it on which served providers quoted all of its `currencies`.
WITH quoted AS (
    SELECT provider_id, rate_date, next_date, CASE WHEN side = 1 THEN base_currency ELSE quote_currency END AS currency
    FROM market_raw.served_fx_spot CROSS JOIN (SELECT 1 AS side UNION ALL SELECT 2) AS sides
    WHERE rate_date >= $since
),
needed AS (SELECT DISTINCT provider_id, currency FROM quoted WHERE POSITION(currency IN $currencies) > 0),
covered AS (
    SELECT needed.provider_id, rate_date, MIN(next_date) AS next_date
    FROM needed JOIN quoted ON quoted.currency = needed.currency
    GROUP BY needed.provider_id, rate_date
    QUALIFY COUNT(DISTINCT needed.currency) = MAX(COUNT(DISTINCT needed.currency)) OVER (PARTITION BY needed.provider_id)
)
SELECT gaps.*, covered.rate_date AS covered_on, covered.next_date AS covered_until
FROM market.v_gaps AS gaps
LEFT JOIN covered
    ON covered.provider_id = gaps.provider_id AND covered.rate_date >= missing_from AND covered.rate_date < resumed_on
WHERE dataset = 'fx_spot' AND missing_from >= $since
ORDER BY gaps.provider_id, missing_from, covered_on

-- name: recent_fx
-- The last hours' published rates, the earlier ones that are near some provider's newest, and the newest derived ones.
WITH newest AS (SELECT DISTINCT valid_at AS newest_at FROM market_raw.fx_candidates WHERE valid_at >= $since),
recent AS (SELECT * FROM market_raw.live_fx_spot WHERE valid_at >= $since),
near AS (
    SELECT DISTINCT valid_at FROM (SELECT DISTINCT valid_at FROM recent) AS times
    JOIN newest ON valid_at BETWEEN newest_at - INTERVAL '5 MINUTE' AND newest_at + INTERVAL '5 MINUTE'
)
SELECT provider_id, base_currency, quote_currency, mid_rate, valid_at, stale_after, FALSE AS is_derived
FROM recent
WHERE valid_at >= $last_hours OR valid_at IN (SELECT valid_at FROM near)
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, base_currency, quote_currency, fixing_at ORDER BY load_seq DESC) = 1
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
