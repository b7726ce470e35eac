-- What each download asked for and brought, so that a later run asks only for what is new. A row with no load is a
-- request that had no rates, or an object in a bucket that could not be read.
CREATE TABLE IF NOT EXISTS market_raw.downloads (
    source VARCHAR NOT NULL,
    request_key VARCHAR NOT NULL,
    load_seq BIGINT,
    asked_from DATE,
    asked_to DATE,
    gave_from DATE,
    gave_to DATE,
    etag VARCHAR,
    last_modified VARCHAR,
    written_at TIMESTAMP_LTZ NOT NULL
);
