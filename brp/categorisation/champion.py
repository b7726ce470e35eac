"""Loads the champion, which is the model in use, and trains a challenger to it."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import polars as pl

from brp.adapters import files
from brp.adapters.settings import Settings
from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.categorisation import model_store
from brp.categorisation.categories import moved_categories
from brp.categorisation.contest import Contest, hold_contest
from brp.categorisation.directory import chains, read_directory
from brp.categorisation.enrichment import Enricher
from brp.categorisation.matching import Matcher


def new_enricher(settings: Settings) -> Enricher:
    """Build an enricher that knows the starter chains and the bank's directory, but has no model yet."""
    own = read_directory(files.read_file(settings.merchant_directory)) if settings.merchant_directory else []
    return Enricher(Matcher(chains(own)), str(settings.merchant_cdn_url or ""))


def with_champion(session: Session, enricher: Enricher) -> Enricher:
    """Return the enricher with the current champion as its model, loading that only if it has changed."""
    version = model_store.champion(session)["model_version"]
    if version == enricher.model_version:
        return enricher
    return replace(enricher, model=model_store.load(session, version), model_version=version)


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
        champion, past = with_champion(session, starter), model_store.versions(session)
        labels = session.frame(query("customers.labels")).with_columns(pl.col("label").replace(moved_categories()))
        seen_up_to = model_store.champion(session)["card"].get("trained_up_to", 0)
    if any(each["card"].get("judged_up_to") == labels["label_seq"].max() for each in past):
        return None
    return Challenge(champion, labels, labels.filter(pl.col("label_seq") <= seen_up_to).height)


def train_challenger(challenge: Challenge) -> Contest | None:
    """Train on the earlier labels and judge on the later ones. Return None if there are too few labels."""
    numbers = challenge.labels["label_seq"]
    if contest := hold_contest(challenge.champion, challenge.seen_by_champion, challenge.labels):
        contest.card.update(trained_up_to=numbers[contest.card["trained_on"] - 1], judged_up_to=numbers.max())
    return contest


def record_contest(warehouse: Warehouse, contest: Contest, now: datetime) -> str:
    with warehouse.writing() as session:
        return model_store.record(session, contest, now)
