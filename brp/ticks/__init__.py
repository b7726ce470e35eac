"""Kafka and Iceberg. Import these only once the extra `ticks` is known to be there."""
