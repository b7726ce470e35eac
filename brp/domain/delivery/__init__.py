"""What a write-back changes in a consumer's table, and the events that announce it."""
