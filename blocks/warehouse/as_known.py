"""Asks a query of the warehouse as it stood at a moment."""

import re
from datetime import UTC, datetime

from blocks.warehouse import schema
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query

_NAME = re.compile(r"\b(?:market|market_raw|governance_meta)\.(\w+)")
_OPENING = re.compile(r"\A(?:\s*--.*\n)*\s*(WITH\b)?")


def as_known(session: Session, sql: str, moment: datetime | None) -> str:
    """Each view beneath it is spelled out, over only the rows that were known by then."""
    if not moment:
        return sql
    then, parts = f"CAST('{moment.astimezone(UTC).isoformat()}' AS TIMESTAMP_LTZ)", dict[str, str]()

    def spell_out(found: re.Match[str]) -> str:
        if found[1] in parts:
            return found[1]
        if select := schema.views().get(found[0]):
            parts[found[1]] = _NAME.sub(spell_out, select).replace("CURRENT_TIMESTAMP", then)
        elif found[0] in schema.stamped_tables():
            parts[found[1]] = query("moments.known_by", table=found[0], then=then)
        else:  # Its rows are only reached through those of a table that is stamped.
            return found[0]
        return found[1]

    body = _NAME.sub(spell_out, sql)
    head = ",\n".join(f"{name} AS (\n{session.translated(select)}\n)" for name, select in parts.items())
    return _OPENING.sub(lambda opening: f"WITH {head}{',' if opening[1] else ''}\n", body, count=1)


def note_answer(session: Session, moment: datetime) -> None:
    """Record that a moment has been answered for, so that a clock which is set back cannot add to it."""
    ((engine_at, stamped_at, answered_for),) = session.run(query("moments.clocks"))[1]
    moment = min(moment, engine_at)
    if stamped_at and moment >= stamped_at and not (answered_for and answered_for >= moment):
        session.append("answered_moments", [{"answered_for": moment}])
