"""The console and the report."""
