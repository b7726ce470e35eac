CREATE SCHEMA IF NOT EXISTS payments;

CREATE TABLE IF NOT EXISTS payments.fx_rates (
    base_currency text,
    quote_currency text,
    mid_rate numeric(18, 8) NOT NULL,  -- quote units for one base unit
    bid_rate numeric(18, 8),
    ask_rate numeric(18, 8),
    valid_at timestamptz NOT NULL,
    stale_after timestamptz NOT NULL,  -- do not price from this row once this has passed
    is_derived boolean NOT NULL,
    provider_id text NOT NULL,
    ingested_at timestamptz NOT NULL,
    refresh_id uuid NOT NULL,
    PRIMARY KEY (base_currency, quote_currency)
);
