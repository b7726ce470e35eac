"""Finds the merchant and category of each customer transaction. All customer data is in the `risk_customer` schema."""
