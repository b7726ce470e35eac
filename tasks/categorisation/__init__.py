"""Import these only once the extra is known to be there. Nothing here returns, logs or raises a customer's data."""
