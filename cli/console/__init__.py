"""The operator's console, and the report, which is a static export of the same templates."""
