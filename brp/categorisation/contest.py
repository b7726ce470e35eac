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
    """The card records how the challenger was trained and scored. It holds no customer data."""


def hold_contest(champion: Enricher, champion_saw: int, labelled: pl.DataFrame) -> Contest | None:
    """Train a challenger and compare it with the champion. Return None if there are too few labels.

    `labelled` is in order of arrival, and the champion was trained on its first `champion_saw` rows.
    """
    cut = max(labelled.height * 4 // 5, champion_saw)
    if cut < LEAST_TO_TRAIN or labelled.height - cut < LEAST_TO_JUDGE or labelled[:cut]["label"].n_unique() < 2:
        return None
    rows = champion.describe(labelled)
    model, later = train(rows[:cut]), rows[cut:]
    old, new = (_marked(each.classify(later), later["label"]) for each in (champion, replace(champion, model=model)))
    gained, lost = (int((one["is_right"] & ~other["is_right"]).sum()) for one, other in ((new, old), (old, new)))
    before, after = scores(old), scores(new)
    # The challenger must win by more than chance would give (McNemar's test, one-sided at 5%), and its automatic
    # answers must be precise enough.
    is_better = gained - lost > 1.645 * sqrt(gained + lost)
    is_careful = after["automatic_precision"] >= min(before["automatic_precision"], _PRECISION_TO_KEEP)
    card = {"trained_on": cut, "judged_on": later.height, "categories": len(model.text.classes), "challenger": after}
    return Contest(
        model, is_better and is_careful, card | {"champion": before, "champion_version": champion.model_version}
    )


def scores(marked: pl.DataFrame) -> dict[str, float]:
    """Work out the accuracy, and the share and precision of automatic answers, from `is_right` and `confidence`."""
    is_automatic = pl.col("confidence").fill_null(0) >= float(AUTOMATIC)
    figures = marked.select(
        accuracy=pl.mean("is_right"),
        automatic_share=is_automatic.mean(),
        automatic_precision=pl.col("is_right").filter(is_automatic).mean().fill_null(1),
    )
    return {name: round(value, 4) for name, value in figures.row(0, named=True).items()}


def _marked(predicted: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """Add `is_right` to predictions. A label with only a first level is met by any category under that level."""
    return predicted.with_columns(
        is_right=(pl.col("category") + "/").str.starts_with(pl.lit(labels + "/")).fill_null(False)
    )
