SELECT runs.*, hand_loads.load_seq IS NULL AS is_fetched
FROM market_raw.runs
LEFT JOIN market_raw.retractions ON retractions.load_seq = runs.load_seq
LEFT JOIN market_raw.hand_loads ON hand_loads.load_seq = runs.load_seq
WHERE runs.status = 'loaded' AND retractions.load_seq IS NULL
