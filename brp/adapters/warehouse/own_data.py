"""Tells whether a warehouse holds any of the user's own data."""

from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query


def has_loads(session: Session) -> bool:
    return bool(session.value(query("loads.has_loads")))


def has_own_rates(session: Session) -> bool:
    """Say whether anyone has loaded a rate, or proposed one as an override."""
    return has_loads(session) or bool(session.value(query("loads.has_overrides")))
