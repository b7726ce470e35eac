-- Each time that someone fixed a period's exchange rates. The last close of a period is the one in force.
CREATE TABLE IF NOT EXISTS market_raw.period_closes (
    close_seq BIGINT NOT NULL,
    period VARCHAR NOT NULL,
    first_day DATE NOT NULL,
    last_day DATE NOT NULL,
    closed_by VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.period_close_rates (
    close_seq BIGINT NOT NULL,
    base_currency VARCHAR NOT NULL,
    quote_currency VARCHAR NOT NULL,
    average_rate NUMBER(18, 8) NOT NULL,
    end_rate NUMBER(18, 8) NOT NULL,
    days BIGINT NOT NULL,
    first_date DATE NOT NULL,
    end_date DATE NOT NULL,
    provider_id VARCHAR NOT NULL,
    is_derived BOOLEAN NOT NULL,
    is_complete BOOLEAN NOT NULL,
    has_gaps BOOLEAN NOT NULL
);

-- The SHA-256 of a reply as it was stored, where masking a secret made that differ from the reply as it came.
CREATE TABLE IF NOT EXISTS market_raw.masked_files (source_version VARCHAR NOT NULL, stored_version VARCHAR NOT NULL);
