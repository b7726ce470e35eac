"""Trains the starter model on the census, and writes it into the package. `scripts/train-starter` runs this."""

import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from benchmarks.census import CONSUMER_TRADES, as_on_a_statement, businesses, first_word
from brp.categorisation import starter_model
from brp.categorisation.model import Array
from brp.categorisation.starter_model import VOTES, Name, StarterModel, buckets, signs, text_features, votes
from brp.categorisation.words import without_noise

COPIES = 4
"""Each business is seen once under its own name, and this many times as a statement might show it."""
CONSUMER_WEIGHT = 6.0
"""A census of a city centre is mostly offices, and a statement is mostly shops and cafes, so those count for more."""
PENALTY = 0.3
_FOLDS, _ROUNDS = 4, 100


def train(known: pl.DataFrame) -> StarterModel:
    """Fit a multinomial logistic regression to businesses that have a `name` and a `label`.

    A model is too sure of the names that it learnt from. So its text weights are then scaled, and the votes weighed
    again, on names that each fold's model did not see. Its confidence is calibrated on those names too.
    """
    chance, classes = random.Random(0), sorted(known["label"].unique())
    texts = [*known["name"], *(as_on_a_statement(name, chance).text for _ in range(COPIES) for name in known["name"])]
    names, labels = [Name.of(without_noise(text)) for text in texts], known["label"].to_list() * (COPIES + 1)
    counts = buckets(names)
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = (np.log((1 + len(names)) / (1 + frequency)) + 1).astype(np.float32)
    text, marks = text_features(names, rarity), votes(names, classes)
    importance = np.where(np.isin(labels, CONSUMER_TRADES), CONSUMER_WEIGHT, 1)
    importance *= known.height / importance.sum()
    truth = (np.eye(len(classes))[[classes.index(label) for label in labels]] * importance[:, None]).astype(np.float32)

    folds = np.tile([crc32(first_word(name)[::-1].encode()) % _FOLDS for name in known["name"]], COPIES + 1)
    unseen = np.zeros_like(truth)
    for fold in range(_FOLDS):
        is_known = folds != fold
        unseen[~is_known] = text[~is_known] @ _fit_text(text[is_known], marks[is_known], truth[is_known])
    trust, intercepts, vote_weights = _fit_votes(unseen, marks, truth)
    final = trust * _fit_text(text, marks, truth)
    final[-1] += intercepts
    scores = trust * unseen + intercepts + (marks * vote_weights).sum(axis=2)
    is_right = scores.argmax(axis=1) == truth.argmax(axis=1)
    calibration = LogisticRegression(fit_intercept=False, max_iter=1000)
    calibration.fit(signs(names, scores, marks), is_right, importance)
    return StarterModel(classes, rarity, final, vote_weights, calibration.coef_[0])


def _fit_text(text: Any, marks: Array, truth: Array) -> Array:
    """Fit the text weights beside one weight for each kind of vote, so that they learn what the votes do not say."""
    shape = text.shape[1], truth.shape[1]
    penalty = np.full((shape[0], 1), PENALTY, np.float32)
    penalty[-2:] = 0  # The company flag and the intercept.

    def loss(flat: Array) -> tuple[float, Array]:
        shared, weights = flat[: len(VOTES)].astype(np.float32), flat[len(VOTES) :].reshape(shape).astype(np.float32)
        value, errors = _cross_entropy(text @ weights + marks @ shared, truth)
        slopes = [np.einsum("rc,rcv->v", errors, marks), text.T @ errors + penalty * weights]
        return value + (penalty * weights**2).sum(dtype=float) / 2, _flat(slopes)

    return _minimum(loss, len(VOTES) + shape[0] * shape[1])[len(VOTES) :].reshape(shape)


def _fit_votes(scores: Array, marks: Array, truth: Array) -> tuple[float, Array, Array]:
    """Fit how far to trust the text scores, an intercept for each class, and each class's weight for each vote.

    A class's weights are drawn towards weights that all share, since a census has few petrol stations.
    """
    classes, kinds = marks.shape[1:]

    def parts(flat: Array) -> list[Array]:
        *others, own = np.split(flat, np.cumsum([1, classes, kinds]))
        return [*others, own.reshape(classes, kinds)]

    def loss(flat: Array) -> tuple[float, Array]:
        trust, intercepts, shared, own = parts(flat)
        value, errors = _cross_entropy(trust * scores + intercepts + (marks * (shared + own)).sum(axis=2), truth)
        by_class = np.einsum("rc,rcv->cv", errors, marks)
        slopes = [(errors * scores).sum(), errors.sum(axis=0), by_class.sum(axis=0), by_class + own]
        return value + (own**2).sum() / 2, _flat(slopes)

    trust, intercepts, shared, own = parts(_minimum(loss, 1 + classes + kinds + classes * kinds))
    return float(trust[0]), intercepts, shared + own


def _cross_entropy(scores: Array, truth: Array) -> tuple[float, Array]:
    """Give the loss, and its slope for each score. A row of `truth` has the example's importance at its class."""
    logs = log_softmax(scores, axis=1)
    return -(logs * truth).sum(dtype=float), np.exp(logs) * truth.sum(axis=1, keepdims=True) - truth


def _flat(parts: list[Array]) -> Array:
    return np.concatenate([part.ravel() for part in parts], dtype=float)


def _minimum(loss: Callable[[Array], tuple[float, Array]], size: int) -> Array:
    options = {"maxiter": _ROUNDS, "maxcor": 5}
    return np.asarray(minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x)


def main() -> None:
    if (census := businesses()) is None:
        sys.exit("Set BRP_REAL_FILES to a folder that has cards/melbourne_businesses_2021.csv.gz.")
    known = census.filter(pl.col("lot") != 0)
    file = Path(starter_model.__file__).with_name("data") / starter_model.FILE
    file.write_bytes(train(known).to_bytes())
    print(f"Trained on {known.height:,} businesses, and wrote {file.stat().st_size:,} bytes to {file}.")


if __name__ == "__main__":
    main()
