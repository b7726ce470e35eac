"""A challenger replaces the champion only by beating it on later labels that neither has seen."""

from dataclasses import dataclass, replace
from math import sqrt

import polars as pl

from brp.categorisation.categories import AUTOMATIC
from brp.categorisation.enrichment import Enricher
from brp.categorisation.model import Model, train
from brp.domain.rows import Row

LEAST_TO_TRAIN, LEAST_TO_JUDGE = 200, 50
_LOWEST_BAR, _HIGHEST_BAR = 0.8, 0.95
"""The precision that a challenger's automatic answers need lies between these, unless the champion's is lower."""
_Z = 1.645
"""Chance exceeds this many standard deviations one time in twenty."""
_IS_AUTOMATIC = pl.col("confidence").fill_null(0) >= float(AUTOMATIC)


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
