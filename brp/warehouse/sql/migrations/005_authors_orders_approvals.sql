-- Each provider order that has been set, with its author. '*' stands for every dataset, series or provider.
-- A row with no provider clears the order of a dataset or a series, which then follows the wider one.
CREATE TABLE IF NOT EXISTS market_raw.order_changes (
    order_seq BIGINT NOT NULL,
    dataset VARCHAR NOT NULL,
    series VARCHAR NOT NULL,
    provider_id VARCHAR,
    provider_rank BIGINT NOT NULL,
    set_by VARCHAR,
    reason VARCHAR,
    written_at TIMESTAMP_LTZ,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- Format 1 kept one order for all data, with no author.
INSERT INTO market_raw.order_changes
SELECT order_seq, '*', '*', provider_id, provider_rank, NULL, NULL, written_at, known_at
FROM market_raw.provider_orders
WHERE NOT EXISTS (SELECT 1 FROM market_raw.order_changes);

DROP VIEW IF EXISTS market_raw.served_runs;

-- Who ran each load, and why.
CREATE TABLE IF NOT EXISTS market_raw.load_signatures (
    load_seq BIGINT NOT NULL,
    loaded_by VARCHAR NOT NULL,
    reason VARCHAR
);

-- Stored rows that went back on hold, because the load that had agreed with them was retracted.
CREATE TABLE IF NOT EXISTS market_raw.withdrawn_rows (
    dataset VARCHAR NOT NULL,
    row_id BIGINT NOT NULL,
    hold_id VARCHAR NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.held_fx_forward AS
SELECT CAST(NULL AS VARCHAR) AS hold_id, FALSE AS is_suspect, * EXCLUDE (row_id, known_at) FROM market_raw.fx_forward WHERE FALSE;

CREATE TABLE IF NOT EXISTS market_raw.held_property_indices AS
SELECT CAST(NULL AS VARCHAR) AS hold_id, FALSE AS is_suspect, * EXCLUDE (row_id, known_at) FROM market_raw.property_indices WHERE FALSE;

-- Which rule opened each hold. Every hold of format 1 is a jump.
CREATE TABLE IF NOT EXISTS market_raw.hold_causes (hold_id VARCHAR NOT NULL, cause VARCHAR NOT NULL);

-- A change that waits for a second person. Its approval or dismissal is a row of market_raw.decisions.
CREATE TABLE IF NOT EXISTS market_raw.requests (
    request_id VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    summary VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    requested_by VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- The moments that --as-of has answered for. Whatever the clock says, no later row is stamped at or before one.
CREATE TABLE IF NOT EXISTS market_raw.answered_moments (answered_for TIMESTAMP_LTZ NOT NULL);

-- Stamps that came from a clock which was years ahead. Their rows count as known from when that was noticed.
CREATE TABLE IF NOT EXISTS market_raw.redated_moments (wrong_at TIMESTAMP_LTZ NOT NULL, known_at TIMESTAMP_LTZ NOT NULL);
