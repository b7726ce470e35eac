"""Whatever is slow to import. Nothing here may start a thread, which a fork would lose."""

import boto3  # noqa: F401

import brp.categorisation.batches
import brp.ticks.kafka
import brp.warehouse.snowflake.lock
import brp.warehouse.snowflake.warehouse
import deployments.schedules  # noqa: F401
import expectations.suites  # noqa: F401
import tasks.ticks  # noqa: F401
import tests.faults.injection
import tests.fixtures.aws
import tests.fixtures.snowflake

# The sweep runs one flow at a time, and cannot wait five minutes.
brp.warehouse.snowflake.lock.LAPSES_AFTER_SECONDS = 0
tests.fixtures.aws.parse_models_once()
tests.fixtures.snowflake.parse_keys_once()
# Small, quick batches, so that a kill often lands inside one.
brp.ticks.kafka.BATCH_SECONDS, brp.ticks.kafka.BATCH_MESSAGES, brp.ticks.kafka.SESSION_SECONDS = 0.5, 3_000, 4
