"""Stores the models and the list of places, tells which model is the champion, and trains a challenger to it.

A challenger replaces the champion only by beating it on later labels that neither has seen. A roll-back appends a row.
"""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from math import sqrt

import polars as pl

from brp.categorisation.categories import AUTOMATIC, moved_categories
from brp.categorisation.directory import chains, read_directory
from brp.categorisation.enrichment import STARTER, Enricher
from brp.categorisation.matching import Matcher
from brp.categorisation.model import Model, train
from brp.categorisation.places import Places
from brp.changes.ledger import PLATFORM, Signature
from brp.core.errors import Code, PlatformError
from brp.core.settings import Settings
from brp.core.text import Row
from brp.files import containers
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse

LEAST_TO_TRAIN, LEAST_TO_JUDGE = 200, 50
_LOWEST_BAR, _HIGHEST_BAR = 0.8, 0.95
"""The precision that a challenger's automatic answers need lies between these, unless the champion's is lower."""
_Z = 1.645
"""Chance exceeds this many standard deviations one time in twenty."""
_IS_AUTOMATIC = pl.col("confidence").fill_null(0) >= float(AUTOMATIC)

_VERSIONS = "risk_customer.model_versions"
_PART_BYTES = 4 * 2**20


def new_enricher(settings: Settings) -> Enricher:
    """Build an enricher that knows the starter chains and the bank's directory, but has no model yet."""
    own = read_directory(containers.read_file(settings.merchant_directory)) if settings.merchant_directory else []
    return Enricher(Matcher(chains(own)), str(settings.merchant_cdn_url or ""))


def up_to_date(session: Session, enricher: Enricher) -> Enricher:
    """Return the enricher with the current champion and list of places, loading each only if it has changed."""
    if (version := champion_version(session)["model_version"]) != enricher.model_version:
        enricher = replace(enricher, model=load_model(session, version), model_version=version)
    if (version := session.value(query("customers.place_list"))) != enricher.places_version:
        enricher = replace(enricher, places=Places.from_bytes(_stored_file(session, version)), places_version=version)
    return enricher


def record_places(session: Session, places: Places, signed_by: str, now: datetime) -> None:
    """Store a list of places, which takes the place of any earlier one."""
    data, table = places.to_bytes(), "risk_customer.place_lists"
    version = f"places-{sha256(data).hexdigest()[:12]}"
    if not _stored_file(session, version):
        _store_file(session, version, data)
    row = {"list_version": version, "place_count": places.rows.height, "imported_by": signed_by, "written_at": now}
    session.append(table, [row | {"list_seq": session.next(table, "list_seq")}])


def _store_file(session: Session, version: str, data: bytes) -> None:
    for part, start in enumerate(range(0, len(data), _PART_BYTES)):
        row = {"model_version": version, "part": part, "content": data[start : start + _PART_BYTES]}
        session.append("risk_customer.model_files", [row])


def _stored_file(session: Session, version: str) -> bytes:
    return b"".join(part["content"] for part in session.rows(query("customers.model_file"), model_version=version))


@dataclass(frozen=True)
class Challenge:
    """A challenge holds what a contest starts from: the champion and all the labels."""

    champion: Enricher
    labels: pl.DataFrame = field(repr=False)
    seen_by_champion: int
    """The champion was trained on this many of the labels."""


def gather_labels(warehouse: Warehouse, starter: Enricher) -> Challenge | None:
    """Read the labels and the champion, or return None if no label has arrived since the last contest.

    Repeating a contest on the same labels would undo a roll-back.
    """
    with warehouse.reading() as session:
        champion, past = up_to_date(session, starter), versions(session)
        labels = session.frame(query("customers.labels")).with_columns(pl.col("label").replace(moved_categories()))
        seen_up_to = champion_version(session)["card"].get("trained_up_to", 0)
    if any(each["card"].get("judged_up_to") == labels["label_seq"].max() for each in past):
        return None
    return Challenge(champion, labels, labels.filter(pl.col("label_seq") <= seen_up_to).height)


@dataclass(frozen=True)
class Contest:
    challenger: Model
    has_won: bool
    card: Row
    """The card records how the challenger was trained and scored. It holds no customer data."""


def train_challenger(challenge: Challenge) -> Contest | None:
    """Train on the earlier labels and judge on the later ones. Return None if there are too few labels."""
    numbers = challenge.labels["label_seq"]
    if contest := hold_contest(challenge.champion, challenge.seen_by_champion, challenge.labels):
        contest.card.update(trained_up_to=numbers[contest.card["trained_on"] - 1], judged_up_to=numbers.max())
    return contest


def record_contest(warehouse: Warehouse, contest: Contest, now: datetime) -> str:
    with warehouse.writing() as session:
        return record_model(session, contest, now)


def hold_contest(champion: Enricher, champion_saw: int, labelled: pl.DataFrame) -> Contest | None:
    """Train a challenger and compare it with the champion. Return None if there are too few labels.

    `labelled` is in order of arrival, and the champion was trained on its first `champion_saw` rows.
    """
    cut = max(labelled.height * 4 // 5, champion_saw)
    if cut < LEAST_TO_TRAIN or labelled.height - cut < LEAST_TO_JUDGE or labelled[:cut]["label"].n_unique() < 2:
        return None
    rows = champion.features(champion.describe(labelled))
    model, later = train(rows[:cut]), rows[cut:]
    old, new = (_marked(each.classify(later), later["label"]) for each in (champion, replace(champion, model=model)))
    has_won, verdict = judge(old, new)
    card = {"trained_on": cut, "judged_on": later.height, "categories": len(model.text.classes), "verdict": verdict}
    figures = {"challenger": scores(new), "champion": scores(old), "champion_version": champion.model_version}
    return Contest(model, has_won, card | figures)


def judge(champion: pl.DataFrame, challenger: pl.DataFrame) -> tuple[bool, str]:
    """Say whether the challenger wins, and why. Each frame has `is_right` and `confidence` for the same labels.

    It must win by more than chance would give, by McNemar's test, and its automatic answers must be precise enough.
    """
    gained = int((challenger["is_right"] & ~champion["is_right"]).sum())
    lost = int((champion["is_right"] & ~challenger["is_right"]).sum())
    tally = f"It got {gained:,} right that the champion got wrong, and {lost:,} wrong that the champion got right"
    if gained - lost <= _Z * sqrt(gained + lost):
        return False, f"{tally}, which does not show that it is better."
    precision, bar = scores(challenger)["automatic_precision"], _precision_needed(champion)
    if precision < bar:
        return False, f"{tally}, but only {precision:.1%} of its automatic answers were right, and {bar:.1%} must be."
    return True, f"{tally}, and its automatic answers were precise enough."


def _precision_needed(champion: pl.DataFrame) -> float:
    """Give the precision that the champion has shown, as Wilson's lower bound. A few automatic answers show little."""
    is_right = champion.filter(_IS_AUTOMATIC)["is_right"]
    if not (count := is_right.len()):
        return _LOWEST_BAR
    share = int(is_right.sum()) / count
    margin = _Z * sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    shown = (share + _Z**2 / (2 * count) - margin) / (1 + _Z**2 / count)
    return min(max(shown, _LOWEST_BAR), _HIGHEST_BAR, share)


def scores(marked: pl.DataFrame) -> dict[str, float]:
    """Work out the accuracy, and the share and precision of automatic answers, from `is_right` and `confidence`."""
    figures = marked.select(
        accuracy=pl.mean("is_right"),
        automatic_share=_IS_AUTOMATIC.mean(),
        automatic_precision=pl.col("is_right").filter(_IS_AUTOMATIC).mean().fill_null(1),
    )
    return {name: round(value, 4) for name, value in figures.row(0, named=True).items()}


def _marked(predicted: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """Add `is_right` to predictions. A label with only a first level is met by any category under that level."""
    return predicted.with_columns(
        is_right=(pl.col("category") + "/").str.starts_with(pl.lit(labels + "/")).fill_null(False)
    )


def versions(session: Session) -> list[Row]:
    """List every recorded version with its card, newest first."""
    return [row | {"card": json.loads(row["card"])} for row in session.rows(query("customers.versions"))]


def champion_version(session: Session) -> Row:
    """Return the newest version that was not rejected, or the starter if there is none."""
    champions = (row for row in versions(session) if row["outcome"] != "rejected")
    return next(champions, {"model_version": STARTER, "card": {}})


def load_model(session: Session, version: str) -> Model | None:
    return Model.from_bytes(data) if (data := _stored_file(session, version)) else None


def record_model(session: Session, contest: Contest, now: datetime) -> str:
    """Store a contest's card, and the challenger's file. Return the challenger's version."""
    data = contest.challenger.to_bytes()
    version = f"v{now:%Y-%m-%d}-{sha256(data + str(len(versions(session))).encode()).hexdigest()[:6]}"
    _store_file(session, version, data)
    outcome = "promoted" if contest.has_won else "rejected"
    _append_version(session, version, outcome, contest.card, Signature(PLATFORM, contest.card["verdict"], now))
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
    _append_version(session, version, "restored", cards[version], signed)


def promote(session: Session, version: str, signed: Signature) -> None:
    """Make a challenger that was rejected the champion after all."""
    cards = {row["model_version"]: row["card"] for row in versions(session) if row["outcome"] == "rejected"}
    if version not in cards:
        raise PlatformError(Code.ID_NOT_FOUND, f"{version} is no rejected model", "`brp categories models` lists them.")
    if not load_model(session, version):
        cause = f"{version} was rejected by a release that did not keep such models"
        raise PlatformError(Code.ID_NOT_FOUND, cause, "Add some labels, and run retrain again.")
    _append_version(session, version, "promoted", cards[version], signed)


def _append_version(session: Session, version: str, outcome: str, card: Row, signed: Signature) -> None:
    row = {"version_seq": session.next(_VERSIONS, "version_seq"), "model_version": version, "outcome": outcome}
    session.append(
        _VERSIONS,
        [row | {"card": json.dumps(card), "reason": signed.reason, "decided_by": signed.by, "written_at": signed.at}],
    )
