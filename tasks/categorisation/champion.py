"""The model in use, and the challenge to it."""

from dataclasses import replace

import polars as pl

from blocks import files
from blocks.categorisation import models
from blocks.platform import Platform
from blocks.settings import Settings
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.categorisation.contest import Contest, hold_contest
from domain.categorisation.directory import chains, read_directory
from domain.categorisation.enrichment import Enricher
from domain.categorisation.matching import Matcher


def new_enricher(settings: Settings) -> Enricher:
    own = read_directory(files.read_file(settings.merchant_directory)) if settings.merchant_directory else []
    return Enricher(Matcher(chains(own)), str(settings.merchant_cdn_url or ""))


def with_champion(session: Session, enricher: Enricher) -> Enricher:
    version = models.champion(session)["model_version"]
    if version == enricher.model_version:
        return enricher
    return replace(enricher, model=models.load(session, version), model_version=version)


def challenge(platform: Platform) -> tuple[str, Contest] | None:
    """Train on the labels, judge, and record the outcome. None if there are too few that are new."""
    with platform.warehouse.reading() as session:
        champion, past = with_champion(session, new_enricher(platform.settings)), models.versions(session)
        labels = session.frame(query("customers.labels"))
        seen_up_to = models.champion(session)["card"].get("trained_up_to", 0)
    newest = labels["label_seq"].max()
    if any(each["card"].get("judged_up_to") == newest for each in past):  # Or it would undo a roll-back.
        return None
    if not (contest := hold_contest(champion, labels.filter(pl.col("label_seq") <= seen_up_to).height, labels)):
        return None
    contest.card.update(trained_up_to=labels["label_seq"][contest.card["trained_on"] - 1], judged_up_to=newest)
    with platform.warehouse.writing() as session:
        return models.record(session, contest, platform.now()), contest
