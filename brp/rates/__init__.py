"""Decides which rate stands: among a provider's versions, through crosses, and among providers.

Start at `order`, which chooses the provider, and at `crosses`, which derives a pair. `versions` says which rows of a
load are new, and `daily` gives the rate for a past date.
"""
