"""What the platform keeps, and the rules that every row passes."""
