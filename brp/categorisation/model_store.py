"""Stores the models and their cards, and tells which is the champion. A roll-back appends a row."""

import json
from datetime import datetime
from hashlib import sha256

from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.categorisation.contest import Contest
from brp.categorisation.enrichment import STARTER
from brp.categorisation.model import Model
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row
from brp.domain.terms import PLATFORM, Signature

_VERSIONS = "risk_customer.model_versions"
_PART_BYTES = 4 * 2**20


def versions(session: Session) -> list[Row]:
    """List every recorded version with its card, newest first."""
    return [row | {"card": json.loads(row["card"])} for row in session.rows(query("customers.versions"))]


def champion(session: Session) -> Row:
    """Return the newest version that was not rejected, or the starter if there is none."""
    champions = (row for row in versions(session) if row["outcome"] != "rejected")
    return next(champions, {"model_version": STARTER, "card": {}})


def load(session: Session, version: str) -> Model | None:
    parts = session.rows(query("customers.model_file"), model_version=version)
    return Model.from_bytes(b"".join(part["content"] for part in parts)) if parts else None


def record(session: Session, contest: Contest, now: datetime) -> str:
    """Store a contest's card, and the challenger's file. Return the challenger's version."""
    data = contest.challenger.to_bytes()
    version = f"v{now:%Y-%m-%d}-{sha256(data + str(len(versions(session))).encode()).hexdigest()[:6]}"
    for part, start in enumerate(range(0, len(data), _PART_BYTES)):
        session.append(
            "risk_customer.model_files",
            [{"model_version": version, "part": part, "content": data[start : start + _PART_BYTES]}],
        )
    outcome = "promoted" if contest.has_won else "rejected"
    _append(session, version, outcome, contest.card, Signature(PLATFORM, contest.card["verdict"], now))
    return version


def restore(session: Session, version: str, signed: Signature) -> None:
    """Make an earlier champion, or the starter, the champion again."""
    cards = {
        STARTER: {},
        **{row["model_version"]: row["card"] for row in versions(session) if row["outcome"] == "promoted"},
    }
    if version not in cards:
        raise PlatformError(
            Code.ID_NOT_FOUND, f"{version} has never been the champion", f"Choose from {', '.join(cards)}."
        )
    _append(session, version, "restored", cards[version], signed)


def promote(session: Session, version: str, signed: Signature) -> None:
    """Make a challenger that was rejected the champion after all."""
    cards = {row["model_version"]: row["card"] for row in versions(session) if row["outcome"] == "rejected"}
    if version not in cards:
        raise PlatformError(Code.ID_NOT_FOUND, f"{version} is no rejected model", "`brp categories models` lists them.")
    if not load(session, version):
        cause = f"{version} was rejected by a release that did not keep such models"
        raise PlatformError(Code.ID_NOT_FOUND, cause, "Add some labels, and run retrain again.")
    _append(session, version, "promoted", cards[version], signed)


def _append(session: Session, version: str, outcome: str, card: Row, signed: Signature) -> None:
    row = {"version_seq": session.next(_VERSIONS, "version_seq"), "model_version": version, "outcome": outcome}
    session.append(
        _VERSIONS,
        [row | {"card": json.dumps(card), "reason": signed.reason, "decided_by": signed.by, "written_at": signed.at}],
    )
