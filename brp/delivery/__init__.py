"""Writes what is served to the consumers' databases, and announces each change.

Start at `write_back.deliver`. `mirror` plans a table's changes. `fx_rates`, `credit` and `declared` describe the
tables, and `targets` and `postgres` reach them.
"""
