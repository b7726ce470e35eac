"""The warehouse's side of a write-back."""

from collections.abc import Collection, Mapping

from blocks.warehouse import outbox
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.delivery.fx_rates import is_withdrawn
from domain.delivery.mirror import Key, Mirror
from domain.rows import Row


def read_view(session: Session, mirror: Mirror) -> list[Row]:
    """What the consumer's table should hold."""
    return session.rows(query(f"mirrors.{mirror.dataset}"))


def provenance(
    session: Session, mirror: Mirror, held: Mapping[Key, Row], wanted: Collection[Key]
) -> tuple[set[Key], set[Key]]:
    """The table's rows that came from this warehouse, and those of them that it has since withdrawn."""
    if "refresh_id" in mirror.columns:
        return _by_refresh_id(session, held)
    return _by_value(session, mirror, {key: row for key, row in held.items() if key not in wanted})


def _by_refresh_id(session: Session, held: Mapping[Key, Row]) -> tuple[set[Key], set[Key]]:
    issued = outbox.ours(session, (str(row["refresh_id"]) for row in held.values()))
    ours = {key for key, row in held.items() if row["refresh_id"] in issued}
    newest = {
        (row["provider_id"], row["base_currency"], row["quote_currency"]): row["valid_at"]
        for row in session.rows(query("mirrors.fx_spot_candidates"))
    }
    return ours, {key for key in ours if is_withdrawn(held[key], newest)}


def _by_value(session: Session, mirror: Mirror, extra: Mapping[Key, Row]) -> tuple[set[Key], set[Key]]:
    """With no id in the table, a row is ours if it equals a version that was stored. Others' history is left alone."""
    ours, live = set(), set()
    for version in session.rows(query(f"mirrors.{mirror.dataset}_versions")) if extra else ():
        key, is_live = tuple(version[name] for name in mirror.key), version.pop("is_live")
        if key in extra and version.items() <= extra[key].items():
            ours.add(key)
            live |= {key} if is_live else set()
    return ours, ours - live
