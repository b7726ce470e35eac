-- name: accepted_fx_spot
SELECT * FROM market_raw.fx_candidates

-- name: accepted
-- Each provider's newest rate of each series.
SELECT provider_id, {series}, valid_at, rate
FROM market_raw.{table} AS rates
JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, {series} ORDER BY fixing_at DESC, rates.load_seq DESC) = 1

-- name: has_any
SELECT COUNT(*) > 0 FROM market_raw.holds WHERE dataset = $dataset

-- name: unreleased
-- Those of open holds, and the provider's others from a time on.
SELECT held.*, v_holds.status, v_holds.provider_id, live_runs.source_version
FROM market_raw.held_{table} AS held
JOIN market.v_holds ON id = hold_id
JOIN market_raw.live_runs ON live_runs.load_seq = held.load_seq
WHERE v_holds.status = 'open'
    OR (v_holds.status <> 'released' AND v_holds.provider_id = $provider_id AND fixing_at >= $since)
ORDER BY held.valid_at, held.load_seq

-- name: one
SELECT * FROM market.v_holds WHERE id = $id

-- name: rows_of
-- Less any that joined its curve when the bad point was corrected.
SELECT held.load_seq, {stored}
FROM market_raw.held_{table} AS held
JOIN market_raw.live_runs ON live_runs.load_seq = held.load_seq
WHERE hold_id = $id AND NOT EXISTS (
    SELECT 1 FROM market_raw.{table} AS stored WHERE stored.load_seq = held.load_seq AND {same_key}
)

-- name: override
SELECT * FROM market.v_overrides WHERE id = $id

-- name: overrides_of_pair
SELECT DISTINCT id FROM market.v_overrides
WHERE status = 'approved' AND base_currency IN ($base, $quote) AND quote_currency IN ($base, $quote)

-- name: served_rate
SELECT * FROM market.v_fx_spot_current WHERE base_currency = $base AND quote_currency = $quote

-- name: released_by_run
SELECT id, series, run_id FROM market.v_holds WHERE status = 'released' AND POSITION($run_id IN decision_reason) > 0
