-- One row each time that a load opens a hold or adds to it. The values are those of its newest suspect rate.
CREATE TABLE IF NOT EXISTS market_raw.holds (
    hold_id VARCHAR NOT NULL,
    load_seq BIGINT NOT NULL,
    dataset VARCHAR NOT NULL,
    series VARCHAR NOT NULL,
    rate_date DATE NOT NULL,
    valid_at TIMESTAMP_LTZ NOT NULL,
    held_value NUMBER(18, 8) NOT NULL,
    accepted_value NUMBER(18, 8) NOT NULL,
    reason VARCHAR NOT NULL,
    row_count BIGINT NOT NULL
);

-- Held rows, where no rate view looks. One that is not suspect is held with the rest of its curve.
CREATE TABLE IF NOT EXISTS market_raw.held_fx_spot AS
SELECT CAST(NULL AS VARCHAR) AS hold_id, FALSE AS is_suspect, * EXCLUDE (row_id, known_at) FROM market_raw.fx_spot WHERE FALSE;

CREATE TABLE IF NOT EXISTS market_raw.held_swap_curve AS
SELECT CAST(NULL AS VARCHAR) AS hold_id, FALSE AS is_suspect, * EXCLUDE (row_id, known_at) FROM market_raw.swap_curve WHERE FALSE;

CREATE TABLE IF NOT EXISTS market_raw.held_ois_curve AS
SELECT CAST(NULL AS VARCHAR) AS hold_id, FALSE AS is_suspect, * EXCLUDE (row_id, known_at) FROM market_raw.ois_curve WHERE FALSE;

CREATE TABLE IF NOT EXISTS market_raw.held_benchmark_rates AS
SELECT CAST(NULL AS VARCHAR) AS hold_id, FALSE AS is_suspect, * EXCLUDE (row_id, known_at) FROM market_raw.benchmark_rates WHERE FALSE;

CREATE TABLE IF NOT EXISTS market_raw.overrides (
    override_id VARCHAR NOT NULL,
    base_currency VARCHAR NOT NULL,
    quote_currency VARCHAR NOT NULL,
    mid_rate NUMBER(18, 8) NOT NULL,
    inverse_rate NUMBER(18, 8),
    expires_at TIMESTAMP_LTZ NOT NULL,
    reason VARCHAR NOT NULL,
    proposed_by VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- A hold is released, dismissed or superseded. An override is approved, dismissed or superseded.
CREATE TABLE IF NOT EXISTS market_raw.decisions (
    decision_seq BIGINT NOT NULL,
    subject_id VARCHAR NOT NULL,
    decision VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    decided_by VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

CREATE SCHEMA IF NOT EXISTS governance_meta;

CREATE TABLE IF NOT EXISTS governance_meta.config_versions (
    version_seq BIGINT NOT NULL,
    config_key VARCHAR NOT NULL,
    config_value NUMBER(18, 8) NOT NULL,
    reason VARCHAR NOT NULL,
    changed_by VARCHAR NOT NULL,
    effective_from TIMESTAMP_LTZ NOT NULL
);

INSERT INTO governance_meta.config_versions
SELECT 0, config_key, config_value, 'the default', 'brp', CAST('1970-01-01 00:00:00+00:00' AS TIMESTAMP_LTZ)
FROM (
    SELECT 'fr_226_quality_threshold' AS config_key, 0.98 AS config_value
    UNION ALL SELECT 'fr_227_recon_tolerance', 0.0001
) AS defaults
WHERE NOT EXISTS (SELECT 1 FROM governance_meta.config_versions);

-- One row for each dataset in each run of the monitor. One that is not in use has no checks.
CREATE TABLE IF NOT EXISTS governance_meta.quality_runs (
    monitor_seq BIGINT NOT NULL,
    domain VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    total_checks BIGINT NOT NULL,
    passing_checks BIGINT NOT NULL,
    threshold NUMBER(18, 8) NOT NULL,
    open_breaks BIGINT NOT NULL,
    checked_on DATE NOT NULL,
    checked_at TIMESTAMP_LTZ NOT NULL,
    overdue_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS governance_meta.check_results (
    monitor_seq BIGINT NOT NULL,
    dataset VARCHAR NOT NULL,
    check_name VARCHAR NOT NULL,
    passed BOOLEAN NOT NULL,
    detail VARCHAR
);

CREATE TABLE IF NOT EXISTS governance_meta.breaks (
    break_id VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    place VARCHAR NOT NULL,
    break_type VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    detail VARCHAR NOT NULL,
    detected_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS governance_meta.break_closures (break_id VARCHAR NOT NULL, closed_at TIMESTAMP_LTZ NOT NULL);
