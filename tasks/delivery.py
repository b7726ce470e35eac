"""From the warehouse to the consumers."""

from blocks.platform import Platform
from blocks.targets.embedded import EmbeddedTarget
from blocks.warehouse import mirrored, outbox
from blocks.warehouse.retractions import retract_source
from blocks.writeback import write_back
from domain.delivery.mirror import Message, Mirror
from domain.outcomes import Emission, WriteBack
from domain.rows import Row
from domain.sources.sample import SAMPLE
from tasks.step import step
from tasks.validation import gate_view


@step
def read_view(platform: Platform, mirror: Mirror) -> list[Row]:
    """Read what the consumer should have."""
    if not isinstance(platform.target(mirror.database), EmbeddedTarget):
        with platform.warehouse.writing() as session:
            retract_source(session, SAMPLE.source.name, "the sample never reaches a real database", platform.now())
    with platform.warehouse.reading() as session:
        session.refresh(mirror.dataset)
        return mirrored.read_view(session, mirror)


@step
def upsert(platform: Platform, mirror: Mirror, validated: list[Row]) -> WriteBack:
    """Write the differences in one transaction, and queue their events."""

    def gate(rows: list[Row]) -> None:
        if rows != validated:  # Another load has finished since.
            gate_view(platform, mirror, rows)

    return write_back(platform, mirror, gate)


@step
def emit(platform: Platform, mirror: Mirror) -> Emission:
    """Send the committed events that are waiting, oldest first."""
    bus, destination = platform.outlet(mirror.bus), platform.destination(mirror.bus)

    def publish(event: Message) -> None:
        from blocks import eventbridge  # Slow to import.

        assert bus
        eventbridge.publish(platform.settings, bus, mirror.event_source, event.kind, [event.detail])

    return outbox.send(platform.warehouse, "event", mirror.detail_type, destination, publish, platform.now)
