-- name: one
SELECT * FROM market.v_approvals WHERE id = $id

-- name: waiting_for
SELECT * FROM market.v_approvals WHERE subject = $subject AND status = 'waiting' ORDER BY requested_at, id
