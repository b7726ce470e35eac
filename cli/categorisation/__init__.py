"""`brp categorise` and `brp categories`. Each imports the extra only when it runs."""
