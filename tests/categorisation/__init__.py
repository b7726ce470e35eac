"""Transaction categorisation."""
