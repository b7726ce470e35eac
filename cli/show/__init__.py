"""`brp show`."""
