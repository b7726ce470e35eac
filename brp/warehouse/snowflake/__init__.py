"""The warehouse on Snowflake. Start at `warehouse`. The driver is slow to import, so only `bootstrap` does that."""
