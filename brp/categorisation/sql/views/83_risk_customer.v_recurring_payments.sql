-- A merchant that a customer has paid at least three times, at a steady interval and in steady amounts.
-- Only the latest seven dates of payment count, so that a change of plan is followed. A utility's bills may vary.
WITH days AS (
    SELECT
        customer_id, merchant_id, transaction_date, SUM(amount) AS amount,
        MAX(merchant_name) AS merchant_name, MAX(category_l1) AS category_l1,
        ROW_NUMBER() OVER (PARTITION BY customer_id, merchant_id ORDER BY transaction_date DESC) AS age
    FROM risk_customer.v_categorised_current
    WHERE merchant_id IS NOT NULL AND amount > 0
    GROUP BY customer_id, merchant_id, transaction_date
),

recent AS (
    SELECT
        *,
        DATEDIFF(DAY, LAG(transaction_date) OVER (PARTITION BY customer_id, merchant_id ORDER BY transaction_date), transaction_date) AS gap,
        LAG(amount) OVER (PARTITION BY customer_id, merchant_id ORDER BY transaction_date) AS amount_before
    FROM days
    WHERE age <= 7
),

periods AS (
    SELECT * FROM (VALUES
        ('weekly', 6, 8, 7, 0), ('fortnightly', 12, 16, 14, 0), ('four-weekly', 28, 28, 28, 0),
        ('monthly', 26, 35, 0, 1), ('quarterly', 84, 98, 0, 3), ('yearly', 355, 376, 0, 12)
    ) AS known (period, least_gap, most_gap, step_days, step_months)
),

fits AS (
    SELECT
        customer_id, merchant_id, period, most_gap, step_days, step_months,
        MAX_BY(merchant_name, transaction_date) AS merchant_name,
        MAX_BY(category_l1, transaction_date) AS category_l1,
        CAST(MEDIAN(CASE WHEN age <= 3 THEN amount END) AS NUMBER(18, 2)) AS usual_amount,
        MAX(transaction_date) AS last_date,
        COUNT(gap) AS gaps,
        COUNT(CASE WHEN gap BETWEEN least_gap AND most_gap THEN 1 END) AS steady_gaps,
        COUNT(CASE WHEN 10 * ABS(amount - amount_before) <= amount_before THEN 1 END) AS steady_amounts
    FROM recent CROSS JOIN periods
    GROUP BY customer_id, merchant_id, period, most_gap, step_days, step_months
),

newest AS (
    SELECT customer_id, MAX(transaction_date) AS newest_date FROM risk_customer.v_categorised_current GROUP BY customer_id
)

SELECT
    fits.customer_id, merchant_id, merchant_name, category_l1, period, usual_amount, last_date,
    CAST(DATEADD(DAY, step_days, DATEADD(MONTH, step_months, last_date)) AS DATE) AS next_date,
    DATEDIFF(DAY, last_date, newest_date) > 2 * most_gap AS has_lapsed
FROM fits
JOIN newest ON newest.customer_id = fits.customer_id
WHERE gaps >= 2 AND 4 * steady_gaps >= 3 * gaps AND (2 * steady_amounts >= gaps OR category_l1 = 'UTILITIES')
QUALIFY ROW_NUMBER() OVER (PARTITION BY fits.customer_id, merchant_id ORDER BY steady_gaps DESC, most_gap) = 1
