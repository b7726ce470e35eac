-- Only what is automatic or corrected.
SELECT customer_id, category_l1, transaction_date, COUNT(*) AS transaction_count, SUM(amount) AS total_amount
FROM risk_customer.v_categorised_current
WHERE routing = 'AUTO'
GROUP BY customer_id, category_l1, transaction_date
