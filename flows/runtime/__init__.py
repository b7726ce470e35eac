"""What surrounds a flow as it runs: its server, its command line, its summary and its logs."""
