"""Chooses among the categories that several sources offer for a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from brp.categorisation.categories import AUTOMATIC
from brp.categorisation.levels import first_level_of

_LEAST_TO_COUNT = 0.5
"""A source that is less sure than this lends no support to another."""


@dataclass(frozen=True)
class Offer:
    """An offer is one source's category for each row, which is null where it has none, and its confidence."""

    source: pl.Expr
    category: pl.Expr
    confidence: pl.Expr

    @property
    def sureness(self) -> pl.Expr:
        return pl.when(self.category.is_not_null()).then(self.confidence)


def offer(source: str, category: str, confidence: str) -> Offer:
    """Make an offer from a source's name and the names of its two columns."""
    return Offer(pl.lit(source), pl.col(category), pl.col(confidence))


def choose(offers: Sequence[Offer]) -> dict[str, pl.Expr]:
    """Take the first offer that is sure enough to be automatic or, if there is none, the surest."""
    bar = pl.min_horizontal(pl.max_horizontal(each.sureness for each in offers), float(AUTOMATIC))
    wins = [pl.when(each.sureness >= bar) for each in offers]
    return {
        "category": pl.coalesce(won.then(each.category) for won, each in zip(wins, offers, strict=True)),
        "confidence": pl.coalesce(won.then(each.confidence) for won, each in zip(wins, offers, strict=True)),
        "category_source": pl.coalesce(won.then(each.source) for won, each in zip(wins, offers, strict=True)),
    }


def added_up(offers: Sequence[Offer]) -> list[Offer]:
    """Raise the confidence of offers that agree on the first level: they are wrong only if all of them are.

    The sources must be independent. Two that agree at 0.6 and 0.7 give 0.88. An offer that is automatic stays as it is.
    """

    def with_support(one: Offer) -> Offer:
        doubt = 1 - one.confidence
        for other in (each for each in offers if each is not one):
            agrees = first_level_of(other.category) == first_level_of(one.category)
            doubt *= pl.when(agrees & (other.confidence >= _LEAST_TO_COUNT)).then(1 - other.confidence).otherwise(1)
        needs_support = one.confidence.is_between(_LEAST_TO_COUNT, float(AUTOMATIC), closed="left")
        return replace(one, confidence=pl.when(needs_support).then(1 - doubt).otherwise(one.confidence))

    return list(map(with_support, offers))
