"""The classifier: XGBoost chooses among a row's candidates, and a fitted curve makes its score a probability."""

from dataclasses import dataclass
from io import BytesIO
from zlib import crc32

import numpy as np
import polars as pl
import xgboost
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from brp.categorisation.features import Array, TextModel, with_keys

_TREES = {
    "objective": "binary:logistic",
    "max_depth": 6,
    "eta": 0.08,
    "min_child_weight": 10,
    "colsample_bytree": 0.6,
    "subsample": 0.8,
    "seed": 0,
}
_ROUNDS, _FOLDS, _AT_A_TIME = 200, 3, 20_000
_LEAST_SCORE, _CURVE_POINTS = 0.001, 100
_HABIT_CONFIDENCE = 0.9
"""The trees may doubt a merchant for its looks, but not one that has always been labelled the same way."""


@dataclass(frozen=True)
class Model:
    text: TextModel
    trees: xgboost.Booster
    calibration: Array
    """The first row holds raw scores, and the second the chance that a prediction with each score is right."""

    def predict(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Predict the `category` and `confidence` of rows that come from `Enricher.features`.

        The result also says whether a row's merchant `is_labelled`, and whether its name `resembles` that category's.
        """
        return pl.concat(map(self._predict_part, with_keys(rows).iter_slices(_AT_A_TIME)))

    def _predict_part(self, rows: pl.DataFrame) -> pl.DataFrame:
        chosen, features = self.text.candidates(rows)
        best, score = _best(self.trees, chosen, features)
        grounds = self.text.grounds(rows, best, name_scores=features[chosen == best[:, None], 0])
        confidence = np.maximum(np.interp(score, *self.calibration), grounds["is_habit"].to_numpy() * _HABIT_CONFIDENCE)
        answers = pl.DataFrame({"category": np.array(self.text.classes)[best], "confidence": confidence})
        return answers.hstack(grounds.drop("is_habit"))

    def to_bytes(self) -> bytes:
        """Serialise the model as a NumPy archive of plain arrays, so that reading it back runs no code."""
        text, seen, file = self.text, BytesIO(), BytesIO()
        text.seen.write_parquet(seen)
        np.savez_compressed(
            file,
            classes=np.array(text.classes),
            rarity=text.rarity,
            weights=text.weights,
            typical=text.typical,
            seen=np.frombuffer(seen.getvalue(), np.uint8),
            trees=np.frombuffer(self.trees.save_raw("ubj"), np.uint8),
            calibration=self.calibration,
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        with np.load(BytesIO(data), allow_pickle=False) as parts:
            seen = pl.read_parquet(parts["seen"].tobytes())
            text = TextModel(parts["classes"].tolist(), parts["rarity"], parts["weights"], parts["typical"], seen)
            return cls(text, xgboost.Booster(model_file=bytearray(parts["trees"])), parts["calibration"])


def train(labelled: pl.DataFrame) -> Model:
    """Train a model on rows that come from `Enricher.features` and have a `label`, oldest first.

    The trees must learn from text models that have not seen the answer. So the later rows are scored by a model of the
    earlier ones, and each fold of merchants by a model of the other folds, which is how a new merchant looks.
    The confidence is calibrated in the same way, on trees that have not seen the answer.
    """
    classes = sorted(labelled["label"].unique())
    rows = with_keys(labelled).with_columns(pl.col("label").replace_strict(classes, range(len(classes))).alias("class"))
    rows = rows.with_columns(lot=pl.Series([crc32(word.encode()) for word in rows["one_word"]]))
    cut, fold = rows.height * 2 // 3, pl.col("lot") % _FOLDS
    splits = [(rows[:cut], rows[cut:].filter(pl.int_range(pl.len()).over("description") < 5))]
    splits += [
        (rows.filter(fold != n), rows.filter(fold == n).unique("merchant", maintain_order=True)) for n in range(_FOLDS)
    ]
    splits = [(known, asked) for known, asked in splits if known.height and asked.height]
    chosen, features = map(
        np.concatenate, zip(*(TextModel.fit(known, classes).candidates(asked) for known, asked in splits), strict=True)
    )
    asked = pl.concat(asked for _, asked in splits)

    truth, lots = asked["class"].to_numpy(), (asked["lot"] // _FOLDS % _FOLDS).to_numpy()
    if np.bincount(lots).max() > 0.7 * len(lots):  # There are too few merchants to set some aside whole.
        lots = np.arange(len(truth)) % _FOLDS
    is_right, best, score = chosen == truth[:, None], np.zeros_like(truth), np.zeros(len(truth))
    for is_spare in (lots == lot for lot in np.unique(lots)):
        trees = _grow(features[~is_spare], is_right[~is_spare])
        best[is_spare], score[is_spare] = _best(trees, chosen[is_spare], features[is_spare])
    return Model(TextModel.fit(rows, classes), _grow(features, is_right), calibration_of(score, best == truth))


def calibration_of(scores: Array, is_right: Array) -> Array:
    """Fit a smooth curve from raw scores to the chance of being right, and give points on it.

    A curve with steps would be unsteady: whenever one step crossed the threshold, many merchants would cross with it.
    Below the lowest score that was seen, the curve falls straight to zero.
    """
    # A miss and a hit are added at the top, so that a handful of answers is never taken for certainty.
    odds = logit(np.clip([*scores, scores.max(), scores.max(), 0], _LEAST_SCORE, 1 - _LEAST_SCORE))[:, None]
    curve = LogisticRegression().fit(odds, [*is_right, False, True, False])
    points = np.linspace(odds[:-1].min(), odds.max(), _CURVE_POINTS)
    return np.array([[0, *expit(points)], [0, *curve.predict_proba(points[:, None])[:, 1]]])


def _grow(features: Array, is_right: Array) -> xgboost.Booster:
    return xgboost.train(_TREES, xgboost.DMatrix(features.reshape(-1, features.shape[2]), is_right.ravel()), _ROUNDS)


def _best(trees: xgboost.Booster, chosen: Array, features: Array) -> tuple[Array, Array]:
    """Return each row's best candidate and its uncalibrated score."""
    known = features.reshape(-1, features.shape[2])[:, : trees.num_features()]
    scores = trees.inplace_predict(np.ascontiguousarray(known)).reshape(chosen.shape)
    return chosen[np.arange(len(chosen)), scores.argmax(axis=1)], scores.max(axis=1) / np.maximum(1, scores.sum(axis=1))
