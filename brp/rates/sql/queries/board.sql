-- name: loads
-- The loads that the providers' newest rates come from.
SELECT DISTINCT rates.load_seq, provider_id, source_version, ingested_at, lead_seconds
FROM market_raw.fx_candidates AS rates
LEFT JOIN market_raw.intraday_loads ON intraday_loads.load_seq = rates.load_seq
ORDER BY rates.load_seq

-- name: held
-- The quotes that are held, or were dismissed, and that might still be newer than an accepted one that is fresh.
SELECT DISTINCT v_holds.provider_id, base_currency, quote_currency, held.valid_at
FROM market_raw.held_fx_spot AS held
JOIN market.v_holds ON id = hold_id
JOIN market_raw.live_runs ON live_runs.load_seq = held.load_seq
WHERE v_holds.status IN ('open', 'dismissed') AND cause <> 'unapproved' AND (is_fetched OR NOT $only_fetched)
    AND held.stale_after >= $since
ORDER BY held.valid_at

-- name: overrides
SELECT overrides.override_id, base_currency, quote_currency, mid_rate, bid_rate, ask_rate, approved_at, expires_at
FROM market_raw.overrides_in_force AS overrides
LEFT JOIN market_raw.override_sides ON override_sides.override_id = overrides.override_id
WHERE NOT is_derived
ORDER BY approved_at DESC, overrides.override_id

-- name: suspended
SELECT name FROM market.v_suspensions ORDER BY name

-- name: has_close_days
SELECT COUNT(*) > 0 FROM market_raw.fx_close_days WHERE fx_close = $fx_close
