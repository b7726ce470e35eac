-- Every provider order that has been set, with a row for each of its providers.
SELECT
    order_seq, dataset, series, provider_id, provider_rank, set_by, reason, written_at AS set_at,
    order_seq = MAX(order_seq) OVER (PARTITION BY dataset, series) AND provider_id IS NOT NULL AS is_in_force
FROM market_raw.order_changes
