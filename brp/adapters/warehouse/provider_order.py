"""Stores the provider order, and reads it back."""

from collections import defaultdict
from datetime import datetime
from itertools import groupby
from operator import itemgetter

from brp.adapters.warehouse.as_known import as_known
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.rows import Row
from brp.domain.serving.order import EVERY, Order, Scope
from brp.domain.terms import Signature


def read_order(session: Session, as_of: datetime | None = None) -> Order:
    lists: dict[Scope, tuple[str, ...]] = defaultdict(tuple)
    for row in session.rows(as_known(session, query("orders.in_force"), as_of)):
        lists[Scope(row["dataset"], row["series"])] += (row["provider_id"],)
    return Order(dict(lists))


def record_order(session: Session, scope: Scope, providers: tuple[str, ...], signed: Signature) -> None:
    """Store a list of providers, best first. An empty list clears the scope."""
    change = {"order_seq": session.next("order_changes", "order_seq"), "dataset": scope.dataset, "series": scope.series}
    change |= {"set_by": signed.by, "reason": signed.reason, "written_at": signed.at}
    ranks = enumerate(providers or [None], 1)
    session.append("order_changes", [change | {"provider_id": name, "provider_rank": rank} for rank, name in ranks])


def order_history(session: Session) -> list[Row]:
    """List every order that has been set, the newest first, each with its providers as a tuple."""
    history = []
    for _, group in groupby(session.rows(query("orders.history")), key=itemgetter("order_seq")):
        rows = list(group)
        history.append(rows[0] | {"providers": tuple(row["provider_id"] for row in rows if row["provider_id"])})
    return history


def orders_of_all_data(session: Session) -> list[tuple[str, ...]]:
    """List the orders that anyone has set for all data, the newest first. A new warehouse has none."""
    return [row["providers"] for row in order_history(session) if row["dataset"] == EVERY and row["order_seq"] > 0]


def loaded_providers(session: Session) -> set[str]:
    return {row["provider_id"] for row in session.rows(query("orders.providers"))}
