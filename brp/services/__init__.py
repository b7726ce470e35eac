"""The use cases, each of which reads, lets the domain decide, and commits."""
