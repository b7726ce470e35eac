"""The warehouse's side of a write-back."""

from collections.abc import Mapping

from blocks.warehouse import outbox
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.delivery.fx_rates import is_withdrawn
from domain.delivery.mirror import Key, Mirror
from domain.rows import Row


def read_view(session: Session, mirror: Mirror) -> list[Row]:
    """What the consumer's table should hold."""
    return session.rows(query("fx.current"))


def provenance(session: Session, mirror: Mirror, held: Mapping[Key, Row]) -> tuple[set[Key], set[Key]]:
    """The table's rows that came from this warehouse, and those of them that it has since withdrawn."""
    issued = outbox.ours(session, (str(row["refresh_id"]) for row in held.values()))
    ours = {key for key, row in held.items() if row["refresh_id"] in issued}
    newest = {
        (row["provider_id"], row["base_currency"], row["quote_currency"]): row["valid_at"]
        for row in session.rows(query("fx.candidates"))
    }
    return ours, {key for key in ours if is_withdrawn(held[key], newest)}
