-- Run once for each environment by an account administrator. This is prod's: change the names and the public keys.
USE ROLE accountadmin;

-- Seven days outlast a long weekend. Standard Edition allows only one: see "Recovery" in docs/deployment.md.
CREATE DATABASE IF NOT EXISTS bank_prod_risk DATA_RETENTION_TIME_IN_DAYS = 7;

-- The quota is a month's credits with categorisation. It only notifies, since a suspended warehouse would stop the rates.
CREATE RESOURCE MONITOR IF NOT EXISTS brp_prod WITH CREDIT_QUOTA = 800 FREQUENCY = MONTHLY START_TIMESTAMP = IMMEDIATELY
    TRIGGERS ON 50 PERCENT DO NOTIFY ON 100 PERCENT DO NOTIFY;

-- The statements are small, so the dearer second generation and query acceleration would gain nothing.
CREATE WAREHOUSE IF NOT EXISTS brp_prod WAREHOUSE_SIZE = XSMALL GENERATION = '1' ENABLE_QUERY_ACCELERATION = FALSE
    AUTO_SUSPEND = 60 INITIALLY_SUSPENDED = TRUE RESOURCE_MONITOR = brp_prod;

-- With this, a person who logs in through the browser does so once, and not for every session.
ALTER ACCOUNT SET ALLOW_ID_TOKEN = TRUE;

CREATE ROLE IF NOT EXISTS brp_prod_owner;   -- `brp deploy` alone uses it
CREATE ROLE IF NOT EXISTS brp_prod_ingest;  -- the flows, and operators
CREATE ROLE IF NOT EXISTS brp_prod_reader;  -- consumers of the views

GRANT OWNERSHIP ON DATABASE bank_prod_risk TO ROLE brp_prod_owner;
GRANT ROLE brp_prod_owner TO ROLE sysadmin;
GRANT CREATE DATABASE ON ACCOUNT TO ROLE brp_prod_owner;  -- Recovery clones the database.
GRANT USAGE ON WAREHOUSE brp_prod TO ROLE brp_prod_owner;
GRANT USAGE ON WAREHOUSE brp_prod TO ROLE brp_prod_ingest;

CREATE USER IF NOT EXISTS brp_prod_worker TYPE = SERVICE RSA_PUBLIC_KEY = 'MIIB...' DEFAULT_SECONDARY_ROLES = ();
CREATE USER IF NOT EXISTS brp_prod_deployer TYPE = SERVICE RSA_PUBLIC_KEY = 'MIIB...' DEFAULT_SECONDARY_ROLES = ();
GRANT ROLE brp_prod_ingest TO USER brp_prod_worker;
GRANT ROLE brp_prod_owner TO USER brp_prod_deployer;
GRANT ROLE brp_prod_ingest TO USER brp_prod_deployer;  -- `brp doctor` tries the workers' roles.

-- For each Marketplace share:
-- GRANT IMPORTED PRIVILEGES ON DATABASE vendor_share TO ROLE brp_prod_ingest;

-- For categorisation. Name these in BRP_SNOWFLAKE_CUSTOMER_ROLE and BRP_SNOWFLAKE_CUSTOMER_READER_ROLE.
CREATE ROLE IF NOT EXISTS brp_prod_customer;
CREATE ROLE IF NOT EXISTS brp_prod_customer_reader;
GRANT USAGE ON WAREHOUSE brp_prod TO ROLE brp_prod_customer;
GRANT ROLE brp_prod_customer TO USER brp_prod_worker;
GRANT ROLE brp_prod_customer TO USER brp_prod_deployer;
