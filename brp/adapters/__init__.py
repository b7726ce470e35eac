"""Settings, and each outside system with its SQL."""
