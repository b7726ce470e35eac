"""Streams ticks from Kafka into Iceberg. Most of these modules need the `ticks` extra, so check for it first."""
