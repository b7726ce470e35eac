"""What earlier releases stored, and the tests that it still opens."""
