-- name: candidates
SELECT
    provider_id AS source, base_currency || quote_currency AS currency_pair,
    mid_rate AS rate, bid_rate AS bid, ask_rate AS ask, valid_at
FROM market_raw.served_fx_candidates
WHERE provider_id <> $own_provider

-- name: retractions
SELECT id, subject, COALESCE(decided_at, proposed_at) AS retracted_at FROM market.v_changes
WHERE kind = 'tick retraction' AND status IN ('applied', 'approved')
ORDER BY retracted_at, id
