CREATE SCHEMA IF NOT EXISTS risk_customer;

-- Where postings land, unless BRP_POSTINGS_TABLE names another table with these columns.
CREATE TABLE IF NOT EXISTS risk_customer.postings (
    posting_id VARCHAR,
    customer_id VARCHAR,
    description VARCHAR,
    amount NUMBER(18, 2),
    mcc VARCHAR,
    posted_at TIMESTAMP_LTZ,
    channel VARCHAR,
    country VARCHAR,
    jurisdiction VARCHAR,
    arrived_at TIMESTAMP_LTZ
);

-- Where customers' corrections land.
CREATE TABLE IF NOT EXISTS risk_customer.customer_corrections (
    posting_id VARCHAR NOT NULL,
    category_l1 VARCHAR NOT NULL,
    category_l2 VARCHAR,
    corrected_at TIMESTAMP_LTZ NOT NULL
);

-- A posting's category, and again after each correction. Each row is also its own event, waiting in this outbox.
CREATE TABLE IF NOT EXISTS risk_customer.categorised_transactions (
    result_seq BIGINT NOT NULL,
    posting_id VARCHAR NOT NULL,
    customer_id VARCHAR NOT NULL,
    jurisdiction VARCHAR,
    description VARCHAR NOT NULL,
    amount NUMBER(18, 2),
    mcc VARCHAR,
    posted_at TIMESTAMP_LTZ,
    channel VARCHAR,
    country VARCHAR,
    transaction_date DATE NOT NULL,
    merchant_key VARCHAR,
    merchant_name VARCHAR,
    logo_url VARCHAR,
    merchant_location_map_url VARCHAR,
    normalisation_confidence NUMBER(5, 4),
    category_l1 VARCHAR NOT NULL,
    category_l2 VARCHAR,
    categorisation_confidence NUMBER(5, 4) NOT NULL,
    routing VARCHAR NOT NULL,
    category_source VARCHAR,
    model_version VARCHAR NOT NULL,
    posting_fingerprint VARCHAR NOT NULL,
    correction_id VARCHAR,
    trace_id VARCHAR NOT NULL,
    destination VARCHAR,
    categorised_on DATE NOT NULL,
    categorised_at TIMESTAMP_LTZ NOT NULL
);

-- A destination has taken every event up to this one.
CREATE TABLE IF NOT EXISTS risk_customer.deliveries (
    destination VARCHAR NOT NULL,
    result_seq BIGINT NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

-- A posting or a correction that cannot be used, known by a hash of its fields, so that a mended one is tried afresh.
CREATE TABLE IF NOT EXISTS risk_customer.rejected_postings (
    fingerprint VARCHAR NOT NULL,
    posting_id VARCHAR,
    reason VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS risk_customer.categorisation_training (
    label_seq BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    posting_id VARCHAR,
    description VARCHAR NOT NULL,
    amount NUMBER(18, 2),
    mcc VARCHAR,
    posted_at TIMESTAMP_LTZ,
    channel VARCHAR,
    country VARCHAR,
    label VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

-- promoted, rejected or restored. The last that was promoted or restored is the champion.
CREATE TABLE IF NOT EXISTS risk_customer.model_versions (
    version_seq BIGINT NOT NULL,
    model_version VARCHAR NOT NULL,
    outcome VARCHAR NOT NULL,
    card VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    decided_by VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS risk_customer.model_files (
    model_version VARCHAR NOT NULL,
    part BIGINT NOT NULL,
    content BINARY NOT NULL
);
