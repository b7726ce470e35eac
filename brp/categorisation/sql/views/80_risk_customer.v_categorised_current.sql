SELECT
    posting_id, customer_id, jurisdiction, transaction_date, amount, merchant_name, logo_url, merchant_location_map_url,
    mcc, category_l1, category_l2, categorisation_confidence, normalisation_confidence, routing, category_source,
    model_version, categorised_at, kind
FROM risk_customer.categorised_transactions
QUALIFY ROW_NUMBER() OVER (PARTITION BY posting_id ORDER BY result_seq DESC) = 1
