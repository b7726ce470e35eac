"""The settings, and the code that talks to each outside system, with its SQL."""
