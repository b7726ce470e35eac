SELECT * FROM market_raw.decisions QUALIFY ROW_NUMBER() OVER (PARTITION BY subject_id ORDER BY decision_seq DESC) = 1
