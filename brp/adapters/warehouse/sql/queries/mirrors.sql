-- name: rows
SELECT {columns} FROM {view} WHERE {is_wanted} ORDER BY {order}

-- name: digests
SELECT dated, MD5({joined}) FROM (SELECT {day} AS dated, {text} AS line FROM {view}) AS texts GROUP BY dated

-- name: fx_spot_candidates
SELECT provider_id, base_currency, quote_currency, valid_at FROM market_raw.served_fx_candidates
UNION ALL
SELECT 'override', base_currency, quote_currency, approved_at FROM market_raw.overrides_in_force

-- name: swap_curve_versions
SELECT jurisdiction, tenor_months, rate_date AS curve_date, rate AS rate_pct, served_id IS NOT NULL AS is_live
FROM market_raw.swap_curve
LEFT JOIN (SELECT DISTINCT row_id AS served_id FROM market_raw.served_swap_curve) AS served ON served_id = row_id

-- name: property_indices_versions
SELECT
    jurisdiction,
    FIRST_VALUE(region) OVER (PARTITION BY jurisdiction, place ORDER BY row_id) AS region,
    FIRST_VALUE(suburb) OVER (PARTITION BY jurisdiction, place ORDER BY row_id) AS suburb,
    FIRST_VALUE(property_subtype) OVER (PARTITION BY jurisdiction, place ORDER BY row_id) AS property_subtype,
    index_period,
    index_value,
    served_id IS NOT NULL AS is_live
FROM market_raw.property_indices
LEFT JOIN (SELECT DISTINCT row_id AS served_id FROM market_raw.served_property_indices) AS served ON served_id = row_id
