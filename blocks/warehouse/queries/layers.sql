-- name: live
-- A dataset's rows that still count: their load is not retracted, and they have not gone back on hold.
SELECT rates.*, provider_id, source, run_id, source_version, written_at AS ingested_at
FROM market_raw.{dataset} AS rates
JOIN market_raw.live_runs ON live_runs.load_seq = rates.load_seq
LEFT JOIN (SELECT row_id FROM market_raw.withdrawn_rows WHERE dataset = '{dataset}') AS withdrawn
    ON withdrawn.row_id = rates.row_id
WHERE withdrawn.row_id IS NULL

-- name: served
-- The rows whose provider may be served, each with its rank under the narrowest order that covers it.
SELECT * FROM (
    SELECT
        rates.*,
        CASE
            WHEN of_series.provider_id IS NOT NULL THEN of_series.provider_rank
            WHEN of_dataset.provider_id IS NOT NULL THEN of_dataset.provider_rank
            ELSE of_all.provider_rank
        END AS provider_rank
    FROM {rows} AS rates
    LEFT JOIN (SELECT * FROM market_raw.provider_ranks WHERE dataset = '{dataset}' AND series <> '*') AS of_series
        ON of_series.provider_id = rates.provider_id AND of_series.series = {series}
    LEFT JOIN (SELECT * FROM market_raw.provider_ranks WHERE dataset = '{dataset}' AND series = '*') AS of_dataset
        ON of_dataset.provider_id = rates.provider_id
    LEFT JOIN (SELECT * FROM market_raw.provider_ranks WHERE dataset = '*') AS of_all
        ON of_all.provider_id = rates.provider_id
) AS ranked
WHERE provider_rank IS NOT NULL
