SELECT refresh_id, data_type, valid_at, row_count, provider_id, committed_at AS written_at, target, target_table
FROM market_raw.writebacks
JOIN market_raw.messages ON messages.idempotency_key = writebacks.refresh_id
WHERE committed_at IS NOT NULL
