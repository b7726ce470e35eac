-- Everything that people have changed or proposed. A proposal's approval or dismissal is a row of market_raw.decisions.
-- The subject says what to change, in a form that depends on the kind.
CREATE TABLE IF NOT EXISTS market_raw.changes (
    change_id VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    summary VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    proposed_by VARCHAR NOT NULL,
    is_applied BOOLEAN NOT NULL,
    after_decision_seq BIGINT NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- The loads whose bytes came by hand. The platform fetched every other.
CREATE TABLE IF NOT EXISTS market_raw.hand_loads (load_seq BIGINT NOT NULL);

-- The loads whose agreement released a hold, by the decision that released it.
CREATE TABLE IF NOT EXISTS market_raw.hold_witnesses (
    hold_id VARCHAR NOT NULL,
    decision_seq BIGINT NOT NULL,
    run_id VARCHAR NOT NULL
);

-- Each policy that has been in force, from the load after after_load_seq.
CREATE TABLE IF NOT EXISTS market_raw.policies (
    policy_seq BIGINT NOT NULL,
    digest VARCHAR NOT NULL,
    after_load_seq BIGINT NOT NULL,
    fx_close VARCHAR,
    set_by VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- The entries of each policy that has been in force or proposed, as JSON.
CREATE TABLE IF NOT EXISTS market_raw.policy_entries (digest VARCHAR NOT NULL, entries VARCHAR NOT NULL);

-- The key and the guarded numbers of each row that a declared write-back has written. A removed row has no numbers.
-- A row with no refresh_id was in the table before this record was kept.
CREATE TABLE IF NOT EXISTS market_raw.delivered_rows (
    write_back VARCHAR NOT NULL,
    delivery_seq BIGINT NOT NULL,
    refresh_id VARCHAR,
    row_key VARCHAR NOT NULL,
    numbers VARCHAR,
    written_at TIMESTAMP_LTZ NOT NULL
);

-- Each time that this warehouse was restored from a backup, with the last load and message that the backup had.
CREATE TABLE IF NOT EXISTS market_raw.restores (
    last_load_seq BIGINT NOT NULL,
    last_message_seq BIGINT NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

-- Earlier formats did not say how bytes came. A load counts as fetched only if something shows that it was.
INSERT INTO market_raw.hand_loads
SELECT load_seq FROM market_raw.runs
WHERE load_seq NOT IN (SELECT load_seq FROM market_raw.downloads WHERE load_seq IS NOT NULL)
    AND origin NOT LIKE 'http://%' AND origin NOT LIKE 'https://%' AND origin NOT LIKE 's3://%' AND read_up_to IS NULL
    AND NOT EXISTS (SELECT 1 FROM market_raw.hand_loads);

-- Earlier formats named a hold's witnesses only in the reason for its release.
INSERT INTO market_raw.hold_witnesses
SELECT subject_id, decision_seq, run_id
FROM market_raw.decisions
JOIN market_raw.runs ON POSITION(run_id IN decisions.reason) > 0
WHERE decision = 'released' AND decided_by = 'brp' AND NOT EXISTS (SELECT 1 FROM market_raw.hold_witnesses);

-- Earlier formats kept each kind of change in a table of its own. One that two people signed has a request.
INSERT INTO market_raw.changes
SELECT change_id, kind, subject, summary, reason, proposed_by, is_applied, 0, written_at, known_at
FROM (
    SELECT
        request_id AS change_id, kind, subject, summary, reason, requested_by AS proposed_by, FALSE AS is_applied,
        written_at, known_at
    FROM market_raw.requests
    UNION ALL
    SELECT
        override_id, 'override', override_id, base_currency || '/' || quote_currency || ' ' || CAST(mid_rate AS VARCHAR),
        reason, proposed_by, FALSE, written_at, known_at
    FROM market_raw.overrides
    UNION ALL
    SELECT
        'decision-' || CAST(decision_seq AS VARCHAR), CASE WHEN decision = 'released' THEN 'release' ELSE 'dismissal' END,
        subject_id, 'hold ' || subject_id, reason, decided_by, TRUE, written_at, known_at
    FROM market_raw.decisions
    WHERE decision IN ('released', 'dismissed') AND subject_id IN (SELECT hold_id FROM market_raw.holds)
    UNION ALL
    SELECT
        'decision-' || CAST(decision_seq AS VARCHAR), 'withdrawal', subject_id, 'override ' || subject_id, reason,
        decided_by, TRUE, written_at, known_at
    FROM market_raw.decisions
    WHERE decision = 'dismissed' AND subject_id IN (SELECT subject_id FROM market_raw.decisions WHERE decision = 'approved')
    UNION ALL
    SELECT
        'retraction-' || run_id, 'retraction', run_id, 'run ' || run_id || ' of ' || provider_id, retractions.reason,
        retracted_by, TRUE, retractions.written_at, retractions.known_at
    FROM market_raw.retractions
    JOIN market_raw.runs ON runs.load_seq = retractions.load_seq
    UNION ALL
    SELECT
        run_id, 'load', run_id, provider_id || ' from ' || origin, COALESCE(load_signatures.reason, ''),
        COALESCE(loaded_by, 'not recorded'), TRUE, written_at, known_at
    FROM market_raw.runs
    JOIN market_raw.hand_loads ON hand_loads.load_seq = runs.load_seq
    LEFT JOIN market_raw.load_signatures ON load_signatures.load_seq = runs.load_seq
    WHERE runs.load_seq IN (SELECT load_seq FROM market_raw.run_counts WHERE stored > 0)
    UNION ALL
    SELECT
        'order-' || CAST(order_seq AS VARCHAR), 'order', '',
        dataset || ' ' || series || ': ' || COALESCE(LISTAGG(provider_id, ', ') WITHIN GROUP (ORDER BY provider_rank), ''),
        COALESCE(reason, ''), COALESCE(set_by, 'not recorded'), TRUE, COALESCE(written_at, known_at), known_at
    FROM market_raw.order_changes
    WHERE order_seq > 0
    GROUP BY order_seq, dataset, series, reason, set_by, written_at, known_at
    UNION ALL
    SELECT 'close-' || CAST(close_seq AS VARCHAR), 'close', period, period, reason, closed_by, TRUE, written_at, known_at
    FROM market_raw.period_closes
    UNION ALL
    SELECT
        'config-' || CAST(version_seq AS VARCHAR), 'threshold', config_key,
        config_key || ' is ' || CAST(config_value AS VARCHAR), reason, changed_by, TRUE, effective_from, effective_from
    FROM governance_meta.config_versions
    WHERE version_seq > 0
) AS earlier
WHERE NOT (is_applied AND (proposed_by = 'brp' OR proposed_by LIKE '% and %'))
    AND NOT EXISTS (SELECT 1 FROM market_raw.changes);
