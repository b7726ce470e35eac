"""Whatever is slow to import. Nothing here may start a thread, which a fork would lose."""

import blocks.aws
import blocks.snowflake.turns
import blocks.snowflake.warehouse
import blocks.ticks.kafka
import deployments.schedules  # noqa: F401
import expectations.catalogue  # noqa: F401
import tasks.categorisation.batches
import tasks.ticks  # noqa: F401
import tests.faults.injection
import tests.support.aws
import tests.support.snowflake

blocks.snowflake.turns.LAPSES_AFTER_SECONDS = 0  # The sweep runs one flow at a time, and cannot wait five minutes.
tests.support.aws.parse_models_once()
tests.support.snowflake.parse_keys_once()
# Small, quick batches, so that a kill often lands inside one.
blocks.ticks.kafka.BATCH_SECONDS, blocks.ticks.kafka.BATCH_MESSAGES, blocks.ticks.kafka.SESSION_SECONDS = 0.5, 3_000, 4
