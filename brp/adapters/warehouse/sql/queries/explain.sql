-- name: offers
SELECT * FROM market_raw.fx_candidates WHERE base_currency = $base AND quote_currency = $quote ORDER BY provider_id

-- name: versions
-- Every version of the rate of which one row is a version, the newest first.
SELECT DISTINCT
    rates.row_id, rates.load_seq, rates.base_currency, rates.quote_currency, rates.mid_rate, rates.valid_at, rates.location,
    runs.run_id, runs.provider_id, runs.origin, runs.source_version, runs.written_at, checks,
    retracted_by, retractions.reason AS retracted_because, loaded_by, signatures.reason AS loaded_because
FROM market_raw.fx_spot AS leg
JOIN market_raw.fx_spot AS rates
    ON rates.base_currency = leg.base_currency AND rates.quote_currency = leg.quote_currency AND rates.fixing_at = leg.fixing_at
JOIN market_raw.runs ON runs.load_seq = rates.load_seq
JOIN market_raw.run_counts AS counts ON counts.load_seq = rates.load_seq AND dataset = 'fx_spot'
LEFT JOIN market_raw.retractions ON retractions.load_seq = rates.load_seq
LEFT JOIN market_raw.load_signatures AS signatures ON signatures.load_seq = rates.load_seq
WHERE leg.row_id = $row_id AND runs.provider_id = $provider_id
    AND rates.row_id NOT IN (SELECT row_id FROM market_raw.withdrawn_rows WHERE dataset = 'fx_spot')
ORDER BY rates.load_seq DESC

-- name: holds
SELECT * FROM market.v_holds
WHERE dataset = 'fx_spot' AND provider_id = $provider_id AND series = $series AND (valid_at >= $since OR status = 'open')
ORDER BY held_at

-- name: decisions
SELECT * FROM market_raw.decisions WHERE subject_id = $id ORDER BY decision_seq

-- name: last_event
SELECT refresh_id, target, target_table, detail, destination, committed_at, delivered_at
FROM market_raw.messages
JOIN market_raw.writebacks ON writebacks.refresh_id = messages.idempotency_key
WHERE data_type = 'fx_spot' AND committed_at IS NOT NULL AND POSITION($pair IN detail) > 0
ORDER BY message_seq DESC
LIMIT 1
