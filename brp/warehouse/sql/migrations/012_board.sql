-- Each time that the board was made. The last one is in force.
CREATE TABLE IF NOT EXISTS market_raw.fx_boards (
    board_seq BIGINT NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- A board's rates. Each stands from from_at until until_at, since a provider may fall behind with no further change.
-- exact_mid is a fraction, and row_ids lists the quotes in market_raw.fx_spot that the rate comes from, in order.
CREATE TABLE IF NOT EXISTS market_raw.fx_board_rates (
    board_seq BIGINT NOT NULL,
    from_at TIMESTAMP_LTZ NOT NULL,
    until_at TIMESTAMP_LTZ NOT NULL,
    base_currency VARCHAR NOT NULL,
    quote_currency VARCHAR NOT NULL,
    mid_rate NUMBER(18, 8) NOT NULL,
    bid_rate NUMBER(18, 8),
    ask_rate NUMBER(18, 8),
    valid_at TIMESTAMP_LTZ NOT NULL,
    stale_after TIMESTAMP_LTZ NOT NULL,
    is_derived BOOLEAN NOT NULL,
    provider_id VARCHAR NOT NULL,
    source_version VARCHAR NOT NULL,
    ingested_at TIMESTAMP_LTZ NOT NULL,
    in_place_of VARCHAR,
    exact_mid VARCHAR NOT NULL,
    row_ids VARCHAR NOT NULL
);

-- Each time that a currency or a pair was taken off the board, or put back.
CREATE TABLE IF NOT EXISTS market_raw.suspensions (
    suspension_seq BIGINT NOT NULL,
    name VARCHAR NOT NULL,
    is_suspended BOOLEAN NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- The bid and the ask of each override that was given its own.
CREATE TABLE IF NOT EXISTS market_raw.override_sides (
    override_id VARCHAR NOT NULL,
    bid_rate NUMBER(18, 8) NOT NULL,
    ask_rate NUMBER(18, 8) NOT NULL
);

-- The loads of intraday feeds. Such a feed is late this many seconds before its rate goes stale.
CREATE TABLE IF NOT EXISTS market_raw.intraday_loads (load_seq BIGINT NOT NULL, lead_seconds BIGINT NOT NULL);

INSERT INTO market_raw.intraday_loads
SELECT load_seq, 1200 FROM market_raw.runs
WHERE reading LIKE '%"cadence":"intraday"%' AND NOT EXISTS (SELECT 1 FROM market_raw.intraday_loads);

-- For each value of BRP_FX_CLOSE, the span of each day up to its close. A quote of a rate_date may fall in the span of
-- the day before or after, since the feed and the close may be in different zones.
CREATE TABLE IF NOT EXISTS market_raw.fx_close_days (
    fx_close VARCHAR NOT NULL,
    quoted_on DATE NOT NULL,
    close_date DATE NOT NULL,
    next_close_date DATE NOT NULL,
    opens_at TIMESTAMP_LTZ NOT NULL,
    closes_at TIMESTAMP_LTZ NOT NULL
);
