"""Tick feeds."""
