-- name: one
SELECT * FROM market.v_changes WHERE id = $id

-- name: waiting
SELECT * FROM market.v_changes WHERE status = 'waiting' ORDER BY proposed_at, id

-- name: permits
SELECT * FROM market.v_changes WHERE kind = $kind AND SPLIT_PART(subject, ':', 1) = $name ORDER BY proposed_at, id

-- name: current_fx
SELECT {columns}, CAST(valid_at AS DATE) AS rate_date FROM {view} AS rates

-- name: dated_fx
-- Each pair's closing quote of each date, from the best provider that publishes it.
SELECT {columns}, closes.close_date AS rate_date
FROM market_raw.served_fx_spot AS quotes
JOIN (SELECT row_id, rate_date AS close_date FROM ({day_closes}) AS day_closes) AS closes ON closes.row_id = quotes.row_id
WHERE closes.close_date >= $first_day AND quotes.rate_date >= CAST($first_day AS DATE) - 1
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY base_currency, quote_currency, closes.close_date ORDER BY provider_rank, fixing_at DESC, provider_id
) = 1

-- name: dated
SELECT {columns}, rate_date, rate_date = MAX(rate_date) OVER (PARTITION BY {curve}) AS is_current
FROM {view} AS rates
QUALIFY is_current OR rate_date >= $since

-- name: ended
SELECT run_id FROM market.v_ingestion_log WHERE status = 'retracted'
UNION SELECT id FROM market.v_overrides WHERE status IN ('dismissed', 'superseded')

-- name: settled
SELECT * FROM market.v_changes WHERE status IN ('applied', 'approved', 'dismissed') ORDER BY proposed_at, id

-- name: run_ids
SELECT run_id FROM market_raw.runs
