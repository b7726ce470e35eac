-- A request to release a hold lapses if the hold is settled in another way first.
SELECT
    request_id AS id, kind, subject, summary,
    COALESCE(
        last_decisions.decision,
        CASE WHEN v_holds.status IN ('released', 'dismissed', 'retracted') THEN 'lapsed' ELSE 'waiting' END
    ) AS status,
    requests.reason, requested_by, requests.written_at AS requested_at,
    last_decisions.decided_by, last_decisions.reason AS decision_reason, last_decisions.written_at AS decided_at
FROM market_raw.requests
LEFT JOIN market_raw.last_decisions ON subject_id = request_id
LEFT JOIN market.v_holds ON v_holds.id = requests.subject
