-- name: of_source
-- A retracted load counts too, so that a scheduled run does not keep asking for what was retracted.
SELECT asked_from, asked_to, gave_from, gave_to, MAX(written_at) AS asked_at
FROM market_raw.downloads
WHERE source = $source
GROUP BY asked_from, asked_to, gave_from, gave_to

-- name: of_request
SELECT asked_from, asked_to, gave_from, gave_to, MAX(downloads.written_at) AS asked_at
FROM market_raw.downloads
JOIN market_raw.live_runs ON live_runs.load_seq = downloads.load_seq
WHERE downloads.source = $source AND request_key = $request_key
GROUP BY asked_from, asked_to, gave_from, gave_to

-- name: last_reply
-- A row for each stored part of the reply. The parts are read only if the provider could say that they are unchanged.
WITH reply AS (
    SELECT etag, last_modified, source_version
    FROM market_raw.downloads
    JOIN market_raw.runs ON runs.load_seq = downloads.load_seq
    WHERE downloads.source = $source
        AND request_key = $request_key
        AND COALESCE(CAST(asked_from AS VARCHAR) || CAST(asked_to AS VARCHAR), 'latest') = $dates
    ORDER BY downloads.load_seq DESC
    LIMIT 1
),
parts AS (
    SELECT part, content FROM market_raw.source_files
    WHERE source_version = (SELECT MAX(source_version) FROM reply WHERE etag IS NOT NULL OR last_modified IS NOT NULL)
)
SELECT etag, last_modified, source_version, content FROM reply LEFT JOIN parts ON TRUE ORDER BY part

-- name: same
-- A copy of a share has no request, so its key and its dates are empty.
WITH copies AS (
    SELECT * FROM market_raw.live_runs
    WHERE source_version = $source_version AND provider_id = $provider_id AND reading = $reading
),
latest AS (
    SELECT copies.load_seq, run_id, copies.written_at
    FROM copies
    LEFT JOIN market_raw.downloads ON downloads.load_seq = copies.load_seq
    WHERE copies.source = $source
        AND COALESCE(request_key, '') = $request_key
        AND $dates IN ('', COALESCE(CAST(asked_from AS VARCHAR) || CAST(asked_to AS VARCHAR), 'latest'))
    ORDER BY copies.load_seq DESC
    LIMIT 1
),
events AS (
    SELECT COALESCE(MAX(runs.load_seq), 0) AS last_seq
    FROM market_raw.runs
    LEFT JOIN market_raw.run_counts ON run_counts.load_seq = runs.load_seq
    WHERE provider_id = $provider_id AND (status = 'failed' OR stored > 0 OR held > 0)
)
SELECT latest.load_seq, run_id, written_at, dataset, rejected, (SELECT MIN(load_seq) FROM copies) AS first_load_seq
FROM latest
JOIN market_raw.run_counts ON run_counts.load_seq = latest.load_seq
JOIN events ON last_seq <= latest.load_seq

-- name: request_keys
SELECT DISTINCT request_key FROM market_raw.downloads WHERE source = $source

-- name: fullest_reply
SELECT COALESCE(MAX(rates), 0) FROM (
    SELECT SUM(stored + unchanged + held) AS rates
    FROM market_raw.run_counts
    WHERE load_seq IN (
        SELECT load_seq FROM market_raw.downloads
        WHERE source = $source AND written_at >= $since AND asked_from IS NOT DISTINCT FROM asked_to
    )
    GROUP BY load_seq
) AS replies

-- name: read_up_to
SELECT MAX(read_up_to) FROM market_raw.live_runs WHERE source = $source AND reading = $reading
