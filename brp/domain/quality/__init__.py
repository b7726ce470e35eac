"""What the quality monitor looks for."""
