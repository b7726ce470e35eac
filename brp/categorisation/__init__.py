"""Customer data in the warehouse, all of it under `risk_customer`; and the merchants' maps."""
