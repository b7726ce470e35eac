SELECT runs.*
FROM market_raw.runs
LEFT JOIN market_raw.retractions ON retractions.load_seq = runs.load_seq
WHERE runs.status = 'loaded' AND retractions.load_seq IS NULL
