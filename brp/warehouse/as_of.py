"""Asks a query of the warehouse as it stood at a moment."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from brp.core.text import Row
from brp.warehouse.schema import STAMPED_TABLES, query
from brp.warehouse.session import Result, Session
from brp.warehouse.views import views

if TYPE_CHECKING:
    import polars as pl


def as_known(session: Session, sql: str, moment: datetime | None) -> str:
    """Rewrite a query to read only the rows that were known at a moment. With no moment it stays as it is."""
    if not moment:
        return sql
    from brp.warehouse.dialect import as_it_stood

    known_by = query("session.known_by", table="{table}", then="{then}")
    return as_it_stood(sql, moment, views(), STAMPED_TABLES, known_by, session.dialect)


class PastSession(Session):
    """This session reads the warehouse as it stood at a moment, whatever query it is given. It cannot write."""

    def __init__(self, present: Session, moment: datetime) -> None:
        super().__init__(lambda: moment)
        self.present, self.moment = present, moment

    def _run(self, sql: str, values: dict[str, object]) -> Result:
        return self.present.run(as_known(self.present, sql, self.moment), **values)

    def frame(self, sql: str, **values: object) -> pl.DataFrame:
        return self.present.frame(as_known(self.present, sql, self.moment), **values)

    def columns(self, table: str) -> dict[str, bool]:
        return self.present.columns(table)

    def select(self, sql: str) -> Result:
        return self.present.select(as_known(self.present, sql, self.moment))

    def refresh(self, *datasets: str) -> None:
        """Do nothing, since a query of the past reads the tables beneath each view."""

    def _insert(self, table: str, rows: list[Row]) -> None:
        raise TypeError("the past cannot be written to")

    def _insert_frame(self, table: str, rows: pl.DataFrame) -> None:
        raise TypeError("the past cannot be written to")


def session_at(session: Session, moment: datetime | None) -> Session:
    """Give a session that reads the warehouse as it stood at a moment. With no moment, give the session itself."""
    present = session.present if isinstance(session, PastSession) else session
    return PastSession(present, moment) if moment else session


def note_answer(session: Session, moment: datetime) -> None:
    """Record that an as-of query has answered for a moment.

    Later rows are then stamped after that moment, even if a clock is set back, so the answer cannot change.
    """
    engine_at, stamped_at, answered_for, _ = session.read_ahead()
    moment = min(moment, engine_at)
    if stamped_at and moment >= stamped_at and not (answered_for and answered_for >= moment):
        session.append("answered_moments", [{"answered_for": moment}])
