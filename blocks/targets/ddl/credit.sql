CREATE SCHEMA IF NOT EXISTS credit;

CREATE TABLE IF NOT EXISTS credit.swap_rates_mirror (
    jurisdiction text,
    tenor_months integer,
    curve_date date,
    rate_pct numeric(18, 8) NOT NULL,  -- per cent a year
    PRIMARY KEY (jurisdiction, tenor_months, curve_date)
);
