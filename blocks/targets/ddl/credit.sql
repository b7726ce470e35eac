CREATE SCHEMA IF NOT EXISTS credit;

CREATE TABLE IF NOT EXISTS credit.swap_rates_mirror (
    jurisdiction text,
    tenor_months integer,
    curve_date date,
    rate_pct numeric(18, 8) NOT NULL,  -- per cent a year
    PRIMARY KEY (jurisdiction, tenor_months, curve_date)
);

CREATE TABLE IF NOT EXISTS credit.property_indices_mirror (
    jurisdiction text,
    region text,  -- ALL if the index covers every one; so too for suburb and property_subtype
    suburb text,
    property_subtype text,
    index_period text,  -- 2023-Q3
    index_value numeric(18, 8) NOT NULL,
    index_change_pct numeric(18, 8),  -- on the quarter before
    PRIMARY KEY (jurisdiction, region, suburb, property_subtype, index_period)
);
