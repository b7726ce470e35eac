"""Turns bytes into tables, for rates, ticks and statements alike. It knows nothing about what a table means.

Start at `tables.find_tables`. It unpacks a file (`containers`), reads its cells (`grids`) and finds the header.
`trees` and `records` do the same for JSON and XML, and `cells` reads the numbers and the dates.
"""
