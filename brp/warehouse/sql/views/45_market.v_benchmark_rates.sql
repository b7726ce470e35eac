-- The query stands apart because a BKBM run reads it in mid-transaction, when a Dynamic Table cannot be refreshed.
SELECT * FROM market_raw.benchmarks
