"""The `brp` command. Read-only commands import neither Prefect, Great Expectations nor Polars."""
