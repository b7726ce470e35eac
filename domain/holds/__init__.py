"""Stops a rate that is plausible but far from the last accepted one, until a person or another provider confirms it."""
