"""A challenger replaces the champion only by beating it on later labels that neither has seen."""

from dataclasses import dataclass, replace
from math import sqrt

import polars as pl

from brp.categorisation.categories import AUTOMATIC
from brp.categorisation.enrichment import Enricher
from brp.categorisation.model import Model, train
from brp.domain.rows import Row

LEAST_TO_TRAIN, LEAST_TO_JUDGE = 200, 50
_PRECISION_TO_KEEP = 0.95


@dataclass(frozen=True)
class Contest:
    challenger: Model
    has_won: bool
    card: Row
    """Counts and shares only."""


def hold_contest(champion: Enricher, champion_saw: int, labelled: pl.DataFrame) -> Contest | None:
    """`labelled` is in the order in which the labels came. None if there are too few."""
    cut = max(labelled.height * 4 // 5, champion_saw)
    if cut < LEAST_TO_TRAIN or labelled.height - cut < LEAST_TO_JUDGE or labelled[:cut]["label"].n_unique() < 2:
        return None
    rows = champion.describe(labelled)
    model, later = train(rows[:cut]), rows[cut:]
    old, new = (_marked(each.classify(later), later["label"]) for each in (champion, replace(champion, model=model)))
    gained, lost = (int((one["is_right"] & ~other["is_right"]).sum()) for one, other in ((new, old), (old, new)))
    before, after = scores(old), scores(new)
    # By more than chance would give (McNemar's test, one-sided at 5%), and as careful in what it applies silently.
    is_better = gained - lost > 1.645 * sqrt(gained + lost)
    is_careful = after["automatic_precision"] >= min(before["automatic_precision"], _PRECISION_TO_KEEP)
    card = {"trained_on": cut, "judged_on": later.height, "categories": len(model.text.classes), "challenger": after}
    return Contest(
        model, is_better and is_careful, card | {"champion": before, "champion_version": champion.model_version}
    )


def scores(marked: pl.DataFrame) -> dict[str, float]:
    """Of rows with `is_right` and `confidence`."""
    is_automatic = pl.col("confidence").fill_null(0) >= float(AUTOMATIC)
    figures = marked.select(
        accuracy=pl.mean("is_right"),
        automatic_share=is_automatic.mean(),
        automatic_precision=pl.col("is_right").filter(is_automatic).mean().fill_null(1),
    )
    return {name: round(value, 4) for name, value in figures.row(0, named=True).items()}


def _marked(predicted: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """A label with only its first level is met by any category under it."""
    return predicted.with_columns(
        is_right=(pl.col("category") + "/").str.starts_with(pl.lit(labels + "/")).fill_null(False)
    )
