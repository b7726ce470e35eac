"""Asks a query of the warehouse as it stood at a moment."""

from datetime import datetime

from brp.adapters.warehouse.schema import STAMPED_TABLES
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.adapters.warehouse.views import views


def as_known(session: Session, sql: str, moment: datetime | None) -> str:
    """Rewrite a query to read only the rows that were known at a moment. With no moment it stays as it is."""
    if not moment:
        return sql
    from brp.adapters.warehouse.dialect import as_it_stood

    known_by = query("moments.known_by", table="{table}", then="{then}")
    return as_it_stood(sql, moment, views(), STAMPED_TABLES, known_by, session.dialect)


def note_answer(session: Session, moment: datetime) -> None:
    """Record that an as-of query has answered for a moment.

    Later rows are then stamped after that moment, even if a clock is set back, so the answer cannot change.
    """
    ((engine_at, stamped_at, answered_for),) = session.run(query("moments.clocks"))[1]
    moment = min(moment, engine_at)
    if stamped_at and moment >= stamped_at and not (answered_for and answered_for >= moment):
        session.append("answered_moments", [{"answered_for": moment}])
