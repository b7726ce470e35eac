-- A posting may say which way its money went, and carry a memo. Its result also says what kind of posting it is.
ALTER TABLE risk_customer.postings ADD COLUMN IF NOT EXISTS direction VARCHAR;
ALTER TABLE risk_customer.postings ADD COLUMN IF NOT EXISTS memo VARCHAR;
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS direction VARCHAR;
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS memo VARCHAR;
ALTER TABLE risk_customer.categorised_transactions ADD COLUMN IF NOT EXISTS kind VARCHAR;
