-- A result from before merchants had ids is given the one that its merchant's name would have now.
SELECT
    posting_id, customer_id, jurisdiction, transaction_date, amount, merchant_name, logo_url, merchant_location_map_url,
    mcc, category_l1, category_l2, categorisation_confidence, normalisation_confidence, routing, category_source,
    model_version, categorised_at, kind,
    CASE
        WHEN merchant_id IS NOT NULL OR merchant_name IS NULL THEN merchant_id
        ELSE LEFT(MD5(REGEXP_REPLACE(TRANSLATE(
            UPPER(SPLIT_PART(merchant_name, ' ' || CHR(8211) || ' ', 1)),
            'ĀÀÁÂÄÇĒÈÉÊËĪÍÎÏÑŌÓÔÖŪÚÛÜ', 'AAAAACEEEEEIIIINOOOOUUUU'
        ), '[^A-Z0-9]', '')), 16)
    END AS merchant_id,
    locality, latitude, longitude, location_precision
FROM risk_customer.categorised_transactions
QUALIFY ROW_NUMBER() OVER (PARTITION BY posting_id ORDER BY result_seq DESC) = 1
