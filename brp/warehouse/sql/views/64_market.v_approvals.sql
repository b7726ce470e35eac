-- The changes that have had to wait for approval. Overrides have a view of their own.
SELECT
    id, kind, subject, summary, status, reason, proposed_by AS requested_by, proposed_at AS requested_at,
    decided_by, decision_reason, decided_at
FROM market.v_changes
WHERE status <> 'applied' AND kind <> 'override'
