"""Currencies, and the arithmetic of their rates."""
