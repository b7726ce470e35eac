"""Which texts are secrets, and how to mask them."""
