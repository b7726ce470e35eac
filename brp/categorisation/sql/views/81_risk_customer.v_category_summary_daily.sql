-- Spending that is automatic or corrected. A refund is negative, so it reduces its category.
-- Stored results may have FINANCE/TRANSFERS, which is now TRANSFERS.
SELECT customer_id, category_l1, transaction_date, COUNT(*) AS transaction_count, SUM(amount) AS total_amount
FROM risk_customer.v_categorised_current
WHERE routing = 'AUTO'
    AND category_l1 NOT IN ('INCOME', 'TRANSFERS')
    AND COALESCE(category_l2, '') NOT IN ('DEPOSIT', 'TRANSFERS')
GROUP BY customer_id, category_l1, transaction_date
