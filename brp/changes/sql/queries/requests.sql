-- name: one
SELECT * FROM market.v_approvals WHERE id = $id

-- name: about
SELECT * FROM market.v_approvals WHERE subject = $subject ORDER BY requested_at, id

-- name: last_write_back
SELECT refresh_id
FROM market_raw.writebacks
JOIN market_raw.messages ON messages.idempotency_key = writebacks.refresh_id
WHERE data_type = $dataset AND committed_at IS NOT NULL
ORDER BY message_seq DESC
LIMIT 1

-- name: of_write_back
SELECT * FROM market.v_approvals WHERE kind = 'write-back' AND SPLIT_PART(subject, ':', 1) = $name
