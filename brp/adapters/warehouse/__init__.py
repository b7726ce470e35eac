"""The append-only record of every load, rate and message."""
