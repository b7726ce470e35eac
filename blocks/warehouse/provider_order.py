"""Which providers the views may serve. It is stored, since a view cannot read a setting."""

from collections.abc import Sequence
from datetime import datetime

from blocks.warehouse.session import Session
from blocks.warehouse.statements import query

_EVERYONE = "*"


def recorded_order(session: Session) -> tuple[str, ...]:
    """Best first; empty when all are equal."""
    return tuple(
        row["provider_id"] for row in session.rows(query("loads.provider_order")) if row["provider_id"] != _EVERYONE
    )


def record_order(session: Session, order: Sequence[str], now: datetime) -> list[str]:
    """Returns a line to say so, if it replaces another that was set."""
    if tuple(order) != (before := recorded_order(session)):
        change = {"order_seq": session.next("provider_orders", "order_seq"), "written_at": now}
        ranks = enumerate(order or [_EVERYONE], 1)
        session.append(
            "provider_orders", [change | {"provider_id": name, "provider_rank": rank} for rank, name in ranks]
        )
        if before:
            return [f"The provider order was {', '.join(before)}, and is now {', '.join(order) or 'unset'}."]
    return []
