"""The extra `ticks`, which stores live feeds from Kafka, or from a file, in Iceberg.

Start at `feeds`, which declares each feed, and at `storing`, which takes a batch through its rules to its table.
"""
