"""Keeps the warehouse on Snowflake. Start at `warehouse`.

The driver is slow to import, so `bootstrap` imports this package only when the settings choose Snowflake.
"""
