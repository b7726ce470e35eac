"""Which provider's rate is served, and what a change would do to that."""
