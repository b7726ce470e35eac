"""Each partition's next offset, kept as properties of its table. A snapshot's property would expire with it."""

from collections.abc import Mapping


def as_properties(topic: str, identity: str, next_offsets: Mapping[int, int]) -> dict[str, str]:
    """Give the properties that store some offsets, with the identity of the cluster and topic that they belong to."""
    properties = {}
    for partition, offset in next_offsets.items():
        properties[_offset_name(topic, partition)] = str(offset)
        properties[_identity_name(topic, partition)] = identity
    return properties


def stored(properties: Mapping[str, str], topic: str, partition: int) -> tuple[int | None, str | None]:
    """Give a partition's next offset, and the identity that it belongs to. Format 1 stored no identity."""
    offset = properties.get(_offset_name(topic, partition))
    return int(offset) if offset else None, properties.get(_identity_name(topic, partition))


def _offset_name(topic: str, partition: int) -> str:
    return f"brp.next-offset.{topic}.{partition}"


def _identity_name(topic: str, partition: int) -> str:
    return f"brp.offset-belongs-to.{topic}.{partition}"
