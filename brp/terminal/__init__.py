"""What people see: the words for each outcome, and the progress bar."""
