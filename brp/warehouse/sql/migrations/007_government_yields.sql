CREATE TABLE IF NOT EXISTS market_raw.government_yields (
    row_id BIGINT NOT NULL,
    load_seq BIGINT NOT NULL,
    jurisdiction VARCHAR NOT NULL,
    tenor VARCHAR NOT NULL,
    tenor_months BIGINT NOT NULL,
    rate NUMBER(18, 8) NOT NULL,
    fixing_at TIMESTAMP_LTZ NOT NULL,
    rate_date DATE NOT NULL,
    next_date DATE NOT NULL,
    valid_at TIMESTAMP_LTZ NOT NULL,
    stale_after TIMESTAMP_LTZ NOT NULL,
    location VARCHAR NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.held_government_yields AS
SELECT CAST(NULL AS VARCHAR) AS hold_id, FALSE AS is_suspect, * EXCLUDE (row_id, known_at)
FROM market_raw.government_yields WHERE FALSE;
