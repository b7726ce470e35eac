"""The consumers' databases."""
