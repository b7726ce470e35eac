-- name: rows
SELECT {columns} FROM {view} WHERE {is_wanted} ORDER BY {order}

-- name: digests
SELECT dated, MD5({joined}) FROM (SELECT {day} AS dated, {text} AS line FROM {view}) AS texts GROUP BY dated

-- name: swap_curve_versions
SELECT jurisdiction, tenor_months, rate_date AS curve_date, rate AS rate_pct, served_by
FROM market_raw.swap_curve
LEFT JOIN (SELECT DISTINCT row_id AS served_id, provider_id AS served_by FROM market_raw.served_swap_curve) AS served ON served_id = row_id

-- name: property_indices_versions
SELECT
    jurisdiction,
    FIRST_VALUE(region) OVER (PARTITION BY jurisdiction, place ORDER BY row_id) AS region,
    FIRST_VALUE(suburb) OVER (PARTITION BY jurisdiction, place ORDER BY row_id) AS suburb,
    FIRST_VALUE(property_subtype) OVER (PARTITION BY jurisdiction, place ORDER BY row_id) AS property_subtype,
    index_period,
    index_value,
    served_by
FROM market_raw.property_indices
LEFT JOIN (SELECT DISTINCT row_id AS served_id, provider_id AS served_by FROM market_raw.served_property_indices) AS served ON served_id = row_id

-- name: unfinished
-- A table's changes that are in doubt, and the events of its kind that wait for a bus.
-- Each row says how far the warehouse has come. If nothing is unfinished, one row says only that.
WITH unfinished AS (
    SELECT idempotency_key, committed_at IS NULL AS is_in_doubt
    FROM market_raw.messages
    WHERE kind = $kind AND abandoned_at IS NULL AND delivered_at IS NULL
        AND (committed_at IS NULL OR destination IS NOT NULL)
),
ours AS (
    SELECT refresh_id, is_in_doubt, witness
    FROM unfinished
    JOIN market_raw.writebacks ON writebacks.refresh_id = unfinished.idempotency_key
    WHERE NOT is_in_doubt OR (target = $target AND target_table = $target_table)
)
SELECT *
FROM (
    SELECT
        (SELECT COALESCE(MAX(message_seq), 0) FROM market_raw.outbox) AS last_seq,
        (SELECT COALESCE(MAX(load_seq), 0) FROM market_raw.runs) AS load_seq,
        (SELECT COALESCE(MAX(decision_seq), 0) FROM market_raw.decisions) AS decision_seq,
        (SELECT COALESCE(MAX(order_seq), 0) FROM market_raw.order_changes) AS order_seq,
        (SELECT COUNT(*) FROM market_raw.retractions) AS retractions
) AS numbers
LEFT JOIN ours ON TRUE

-- name: known_refresh_ids
SELECT refresh_id FROM market_raw.writebacks WHERE POSITION(refresh_id IN $refresh_ids) > 0

-- name: last_witness
SELECT witness FROM market_raw.writebacks WHERE refresh_id = (
    SELECT MAX_BY(refresh_id, message_seq)
    FROM market_raw.writebacks
    JOIN market_raw.messages ON messages.idempotency_key = writebacks.refresh_id
    WHERE target = $target AND target_table = $target_table AND committed_at IS NOT NULL
)

-- name: newest_changes
SELECT committed_at, row_count, witness
FROM (
    SELECT refresh_id, message_seq, committed_at FROM market_raw.writebacks
    JOIN market_raw.messages ON messages.idempotency_key = writebacks.refresh_id
    WHERE target_table = $target_table AND committed_at IS NOT NULL
    ORDER BY message_seq DESC
    LIMIT {count}
) AS newest
JOIN market_raw.writebacks ON writebacks.refresh_id = newest.refresh_id
ORDER BY message_seq DESC

-- name: first_change_since
-- When the first thing happened that could change a dataset's view, after the warehouse had come so far.
SELECT MIN(written_at) FROM (
    SELECT written_at
    FROM market_raw.runs
    JOIN market_raw.run_counts ON run_counts.load_seq = runs.load_seq
    WHERE runs.load_seq > $load_seq AND dataset = $dataset AND stored > 0
    UNION ALL
    SELECT written_at FROM market_raw.decisions
    WHERE decision_seq > $decision_seq AND decision IN ('released', 'approved', 'dismissed') AND written_at >= $recently
    UNION ALL
    SELECT written_at FROM market_raw.order_changes WHERE order_seq > $order_seq AND written_at >= $recently
    UNION ALL
    SELECT written_at FROM (SELECT written_at, ROW_NUMBER() OVER (ORDER BY known_at) AS place FROM market_raw.retractions) AS each_one
    WHERE place > $retractions AND written_at >= $recently
) AS changes

-- name: last_restore
-- The time of the last restore, with each provider that has loaded at that very time since.
SELECT restores.written_at, provider_id
FROM (SELECT * FROM market_raw.restores ORDER BY written_at DESC, last_load_seq DESC LIMIT 1) AS restores
LEFT JOIN market_raw.runs ON load_seq > last_load_seq AND runs.written_at = restores.written_at

-- name: last_write_back
SELECT MAX_BY(refresh_id, message_seq)
FROM market_raw.writebacks
JOIN market_raw.messages ON messages.idempotency_key = writebacks.refresh_id
WHERE data_type = $dataset AND committed_at IS NOT NULL

-- name: delivered
-- What a declared write-back last delivered under each key.
SELECT
    row_key, numbers, delivered_rows.written_at,
    delivery_seq <= (SELECT COALESCE(MAX(last_message_seq), -1) FROM market_raw.restores) AS is_restored
FROM market_raw.delivered_rows
LEFT JOIN market_raw.messages ON messages.idempotency_key = delivered_rows.refresh_id
WHERE write_back = $name AND (refresh_id IS NULL OR committed_at IS NOT NULL)
QUALIFY ROW_NUMBER() OVER (PARTITION BY row_key ORDER BY delivery_seq DESC) = 1

-- name: retracted_dates
SELECT rate_date FROM market_raw.{table} AS rates
JOIN market_raw.retractions ON retractions.load_seq = rates.load_seq
WHERE written_at >= $since
