"""The console's pages. Each function takes a visit and gives a response."""
