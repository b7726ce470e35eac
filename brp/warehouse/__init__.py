"""Opens sessions on DuckDB and on Snowflake, and keeps their tables and views up to date.

Start at `session`, which is all that the other packages use. `embedded` provides it on DuckDB, and `snowflake` on
Snowflake. The migrations and the views are in `sql`, and `as_of` asks any query of a past moment.
"""
