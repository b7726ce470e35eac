-- A result says which merchant it is, and where.
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS merchant_id VARCHAR;
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS locality VARCHAR;
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS latitude NUMBER(9, 6);
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS longitude NUMBER(9, 6);
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS location_precision VARCHAR;

-- The last list is in use. Its bytes are in model_files, under its version.
CREATE TABLE IF NOT EXISTS risk_customer.place_lists (
    list_seq BIGINT NOT NULL,
    list_version VARCHAR NOT NULL,
    place_count BIGINT NOT NULL,
    imported_by VARCHAR NOT NULL,
    written_at TIMESTAMP_LTZ NOT NULL
);
