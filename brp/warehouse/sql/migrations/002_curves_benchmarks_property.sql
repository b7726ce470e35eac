CREATE TABLE IF NOT EXISTS market_raw.fx_forward (
    row_id BIGINT NOT NULL,
    load_seq BIGINT NOT NULL,
    base_currency VARCHAR NOT NULL,
    quote_currency VARCHAR NOT NULL,
    tenor VARCHAR NOT NULL,
    forward_points NUMBER(18, 8) NOT NULL,
    outright_rate NUMBER(18, 8),
    pip_size NUMBER(18, 8),
    fixing_at TIMESTAMP_LTZ NOT NULL,
    rate_date DATE NOT NULL,
    next_date DATE NOT NULL,
    valid_at TIMESTAMP_LTZ NOT NULL,
    stale_after TIMESTAMP_LTZ NOT NULL,
    location VARCHAR NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

CREATE TABLE IF NOT EXISTS market_raw.swap_curve (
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

CREATE TABLE IF NOT EXISTS market_raw.ois_curve (
    row_id BIGINT NOT NULL,
    load_seq BIGINT NOT NULL,
    curve_name VARCHAR NOT NULL,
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

CREATE TABLE IF NOT EXISTS market_raw.benchmark_rates (
    row_id BIGINT NOT NULL,
    load_seq BIGINT NOT NULL,
    rate_name VARCHAR NOT NULL,
    tenor VARCHAR NOT NULL,
    rate NUMBER(18, 8) NOT NULL,
    fixing_at TIMESTAMP_LTZ NOT NULL,
    rate_date DATE NOT NULL,
    next_date DATE NOT NULL,
    valid_at TIMESTAMP_LTZ NOT NULL,
    stale_after TIMESTAMP_LTZ NOT NULL,
    location VARCHAR NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- place is region, suburb and subtype in plain capitals, so that a change of spelling starts no new series.
CREATE TABLE IF NOT EXISTS market_raw.property_indices (
    row_id BIGINT NOT NULL,
    load_seq BIGINT NOT NULL,
    jurisdiction VARCHAR NOT NULL,
    region VARCHAR NOT NULL,
    suburb VARCHAR NOT NULL,
    property_subtype VARCHAR NOT NULL,
    place VARCHAR NOT NULL,
    index_period VARCHAR NOT NULL,
    index_value NUMBER(18, 8) NOT NULL,
    index_change_pct NUMBER(18, 8),
    fixing_at TIMESTAMP_LTZ NOT NULL,
    rate_date DATE NOT NULL,
    next_date DATE NOT NULL,
    valid_at TIMESTAMP_LTZ NOT NULL,
    stale_after TIMESTAMP_LTZ NOT NULL,
    location VARCHAR NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);

-- Each business day on which BKBM was due, each time that a run dealt with it.
-- On a settled day, any tenor that is not published is carried forward. Others: invalid, unavailable, not_fetched.
CREATE TABLE IF NOT EXISTS market_raw.bkbm_days (
    rate_date DATE NOT NULL,
    next_date DATE NOT NULL,
    outcome VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL,
    known_at TIMESTAMP_LTZ NOT NULL
);
