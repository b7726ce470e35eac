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
SELECT etag, last_modified, source_version
FROM market_raw.downloads
JOIN market_raw.runs ON runs.load_seq = downloads.load_seq
WHERE downloads.source = $source
    AND request_key = $request_key
    AND COALESCE(CAST(asked_from AS VARCHAR) || CAST(asked_to AS VARCHAR), 'latest') = $dates
ORDER BY downloads.load_seq DESC
LIMIT 1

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
