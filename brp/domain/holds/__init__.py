"""Holds a rate that could be a slip, until a person or another provider confirms it. Start at `screening.py`."""
