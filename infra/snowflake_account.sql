-- Run once for each environment by an account administrator. This is prod's: change the names and the public keys.
CREATE DATABASE IF NOT EXISTS bank_prod_risk DATA_RETENTION_TIME_IN_DAYS = 1;
CREATE WAREHOUSE IF NOT EXISTS brp_prod WAREHOUSE_SIZE = XSMALL AUTO_SUSPEND = 60;

CREATE ROLE IF NOT EXISTS brp_prod_owner;   -- `brp deploy` alone uses it
CREATE ROLE IF NOT EXISTS brp_prod_ingest;  -- the flows, and operators
CREATE ROLE IF NOT EXISTS brp_prod_reader;  -- consumers of the views

GRANT OWNERSHIP ON DATABASE bank_prod_risk TO ROLE brp_prod_owner;
GRANT ROLE brp_prod_owner TO ROLE sysadmin;
GRANT USAGE ON WAREHOUSE brp_prod TO ROLE brp_prod_owner;
GRANT USAGE ON WAREHOUSE brp_prod TO ROLE brp_prod_ingest;

CREATE USER IF NOT EXISTS brp_prod_worker TYPE = SERVICE RSA_PUBLIC_KEY = 'MIIB...' DEFAULT_SECONDARY_ROLES = ();
CREATE USER IF NOT EXISTS brp_prod_deployer TYPE = SERVICE RSA_PUBLIC_KEY = 'MIIB...' DEFAULT_SECONDARY_ROLES = ();
GRANT ROLE brp_prod_ingest TO USER brp_prod_worker;
GRANT ROLE brp_prod_owner TO USER brp_prod_deployer;

-- For each Marketplace share:
-- GRANT IMPORTED PRIVILEGES ON DATABASE vendor_share TO ROLE brp_prod_ingest;

-- For categorisation. Name these in BRP_SNOWFLAKE_CUSTOMER_ROLE and BRP_SNOWFLAKE_CUSTOMER_READER_ROLE.
CREATE ROLE IF NOT EXISTS brp_prod_customer;
CREATE ROLE IF NOT EXISTS brp_prod_customer_reader;
GRANT USAGE ON WAREHOUSE brp_prod TO ROLE brp_prod_customer;
GRANT ROLE brp_prod_customer TO USER brp_prod_worker;
