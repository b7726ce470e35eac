-- name: new_postings
-- Those that have no result yet, so no order of arrival can hide one.
-- A result that was stored before direction and memo were read has the short fingerprint, which leaves them out.
WITH source AS (
    SELECT {fields}, MD5({joined}) AS short_fingerprint, MD5({joined} || {later}) AS fingerprint FROM {table} WHERE {recent}
)
SELECT source.*, CASE WHEN done.posting_id IS NOT NULL THEN 'posting_id already stands for another row' END AS fault
FROM source
LEFT JOIN risk_customer.categorised_transactions AS done ON done.posting_id = source.posting_id AND correction_id IS NULL
WHERE (done.posting_id IS NULL OR (posting_fingerprint <> fingerprint AND posting_fingerprint <> short_fingerprint))
    AND NOT EXISTS (SELECT 1 FROM risk_customer.rejected_postings AS bad WHERE bad.fingerprint = source.fingerprint)
LIMIT {most}

-- name: new_corrections
-- Each posting's latest, with its first result, unless it has been dealt with.
WITH latest AS (
    SELECT
        posting_id, category_l1 AS wanted_l1, category_l2 AS wanted_l2,
        MD5(posting_id || category_l1 || COALESCE(category_l2, '') || CAST(corrected_at AS VARCHAR)) AS fingerprint
    FROM risk_customer.customer_corrections
    QUALIFY ROW_NUMBER() OVER (PARTITION BY posting_id ORDER BY corrected_at DESC, category_l1, category_l2) = 1
)
SELECT results.*, wanted_l1, wanted_l2, fingerprint
FROM latest
JOIN risk_customer.categorised_transactions AS results ON results.posting_id = latest.posting_id AND correction_id IS NULL
WHERE NOT EXISTS (SELECT 1 FROM risk_customer.categorised_transactions AS done WHERE done.correction_id = latest.fingerprint)
    AND NOT EXISTS (SELECT 1 FROM risk_customer.rejected_postings AS bad WHERE bad.fingerprint = latest.fingerprint)
LIMIT {most}

-- name: preferences
SELECT
    customer_id, description, amount, mcc, channel, direction, memo,
    category_l1 || COALESCE('/' || category_l2, '') AS corrected
FROM risk_customer.categorised_transactions
WHERE correction_id IS NOT NULL
ORDER BY result_seq

-- name: results_between
SELECT * FROM risk_customer.categorised_transactions
WHERE destination = $destination AND result_seq BETWEEN $first_result_seq AND $last_result_seq
ORDER BY result_seq

-- name: has_posting
-- It is asked for by its digest, since Snowflake's query history shows bound values to other roles.
SELECT COUNT(*) > 0 FROM risk_customer.categorised_transactions WHERE MD5(posting_id) = $digest

-- name: metrics
SELECT * FROM risk_customer.v_category_metrics_daily WHERE metric_date = $day

-- name: labels
-- Of a posting that was labelled twice, the last.
SELECT * FROM risk_customer.categorisation_training
QUALIFY posting_id IS NULL OR ROW_NUMBER() OVER (PARTITION BY posting_id ORDER BY label_seq DESC) = 1
ORDER BY label_seq

-- name: has_labels_from
SELECT COUNT(*) > 0 FROM risk_customer.categorisation_training WHERE source = $source

-- name: versions
SELECT * EXCLUDE (version_seq) FROM risk_customer.model_versions ORDER BY version_seq DESC

-- name: model_file
SELECT content FROM risk_customer.model_files WHERE model_version = $model_version ORDER BY part

-- name: place_list
SELECT MAX_BY(list_version, list_seq) FROM risk_customer.place_lists
