-- Snowflake commits each of these by itself, so every statement of a migration is safe to repeat.
CREATE SCHEMA IF NOT EXISTS market;

-- Each time that the warehouse learnt something. It never runs backwards, whatever the clocks do.
CREATE TABLE IF NOT EXISTS market_raw.moments (known_at TIMESTAMP_LTZ NOT NULL);

-- How writers take turns on Snowflake, which has no lock for a role that may only insert.
CREATE TABLE IF NOT EXISTS market_raw.turns (
    name VARCHAR NOT NULL,
    turn_id VARCHAR NOT NULL,
    is_over BOOLEAN NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

-- One row for each file or download, failed ones too. Versions of a rate rank by load_seq.
CREATE TABLE IF NOT EXISTS market_raw.runs (
    load_seq BIGINT NOT NULL,
    run_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    provider_id VARCHAR NOT NULL,
    origin VARCHAR NOT NULL,
    source_version VARCHAR,
    reading VARCHAR NOT NULL,
    published_at TIMESTAMP_LTZ,
    read_up_to TIMESTAMP_LTZ,
    status VARCHAR NOT NULL,
    error_code VARCHAR,
    error VARCHAR,
    trace_id VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.run_counts (
    load_seq BIGINT NOT NULL,
    dataset VARCHAR NOT NULL,
    valid_at TIMESTAMP_LTZ,
    stored BIGINT NOT NULL,
    unchanged BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    rejected BIGINT NOT NULL,
    held BIGINT NOT NULL,
    checks VARCHAR
);

CREATE TABLE IF NOT EXISTS market_raw.source_files (
    source_version VARCHAR NOT NULL,
    part BIGINT NOT NULL,
    content BINARY NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.rejected_rows (
    load_seq BIGINT NOT NULL,
    dataset VARCHAR NOT NULL,
    error_code VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    location VARCHAR NOT NULL,
    raw_row VARCHAR NOT NULL
);

-- The stored rows that a load repeated. They outlive the retraction of the load that first stored them.
CREATE TABLE IF NOT EXISTS market_raw.confirmations (
    load_seq BIGINT NOT NULL,
    dataset VARCHAR NOT NULL,
    first_row_id BIGINT NOT NULL,
    last_row_id BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.retractions (
    load_seq BIGINT NOT NULL,
    reason VARCHAR NOT NULL,
    retracted_by VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- BRP_PROVIDER_ORDER, each time that it changes. '*' stands for every provider.
CREATE TABLE IF NOT EXISTS market_raw.provider_orders (
    order_seq BIGINT NOT NULL,
    provider_id VARCHAR NOT NULL,
    provider_rank BIGINT NOT NULL,
    written_at TIMESTAMP_LTZ,
    known_at TIMESTAMP_LTZ NOT NULL
);

INSERT INTO market_raw.provider_orders
SELECT 0, '*', 1, NULL, CAST('1970-01-01 00:00:00+00:00' AS TIMESTAMP_LTZ)
WHERE NOT EXISTS (SELECT 1 FROM market_raw.provider_orders);

CREATE TABLE IF NOT EXISTS market_raw.fx_spot (
    row_id BIGINT NOT NULL,
    load_seq BIGINT NOT NULL,
    base_currency VARCHAR NOT NULL,
    quote_currency VARCHAR NOT NULL,
    mid_rate NUMBER(18, 8) NOT NULL,
    bid_rate NUMBER(18, 8),
    ask_rate NUMBER(18, 8),
    fixing_at TIMESTAMP_LTZ NOT NULL,
    rate_date DATE NOT NULL,
    next_date DATE NOT NULL,
    valid_at TIMESTAMP_LTZ NOT NULL,
    stale_after TIMESTAMP_LTZ NOT NULL,
    location VARCHAR NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- A provider's newest rates, published and derived, each time that one changes. SQL cannot divide decimals exactly.
CREATE TABLE IF NOT EXISTS market_raw.fx_snapshots (
    snapshot_seq BIGINT NOT NULL,
    provider_id VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.fx_snapshot_rates (
    snapshot_seq BIGINT NOT NULL,
    base_currency VARCHAR NOT NULL,
    quote_currency VARCHAR NOT NULL,
    mid_rate NUMBER(18, 8) NOT NULL,
    bid_rate NUMBER(18, 8),
    ask_rate NUMBER(18, 8),
    valid_at TIMESTAMP_LTZ NOT NULL,
    stale_after TIMESTAMP_LTZ NOT NULL,
    is_derived BOOLEAN NOT NULL,
    first_row_id BIGINT NOT NULL,
    second_row_id BIGINT,
    load_seq BIGINT NOT NULL
);

-- A change to a consumer's table, recorded before it is made. The witness tells a later run whether it committed.
CREATE TABLE IF NOT EXISTS market_raw.writebacks (
    refresh_id VARCHAR NOT NULL,
    data_type VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    target_table VARCHAR NOT NULL,
    provider_id VARCHAR NOT NULL,
    valid_at TIMESTAMP_LTZ,
    row_count BIGINT NOT NULL,
    witness VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

-- An event's idempotency key is the refresh_id of its change.
CREATE TABLE IF NOT EXISTS market_raw.outbox (
    message_seq BIGINT NOT NULL,
    idempotency_key VARCHAR NOT NULL,
    channel VARCHAR NOT NULL,
    destination VARCHAR,
    kind VARCHAR NOT NULL,
    detail VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

-- committed, abandoned or delivered.
CREATE TABLE IF NOT EXISTS market_raw.outbox_marks (
    idempotency_key VARCHAR NOT NULL,
    mark VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);
