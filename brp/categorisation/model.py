"""The classifier: XGBoost chooses among a row's candidates, and an isotonic fit makes its score a probability."""

from dataclasses import dataclass
from io import BytesIO
from zlib import crc32

import numpy as np
import polars as pl
import xgboost
from sklearn.isotonic import IsotonicRegression

from brp.categorisation.features import Array, TextModel, with_keys

_TREES = {
    "objective": "binary:logistic",
    "max_depth": 6,
    "eta": 0.08,
    "min_child_weight": 3,
    "subsample": 0.8,
    "seed": 0,
}
_ROUNDS, _FOLDS, _AT_A_TIME = 200, 3, 20_000


@dataclass(frozen=True)
class Model:
    text: TextModel
    trees: xgboost.Booster
    calibration: Array
    """The first row holds raw scores, and the second the share of predictions that were right at each score."""

    def predict(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Predict the `category` and `confidence` of rows that come from `Enricher.describe`."""
        parts = [_best(self.trees, *self.text.candidates(part)) for part in with_keys(rows).iter_slices(_AT_A_TIME)]
        best, score = (np.concatenate(each) for each in zip(*parts, strict=True))
        return pl.DataFrame(
            {"category": np.array(self.text.classes)[best], "confidence": np.interp(score, *self.calibration)}
        )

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
    """Train a model on rows that come from `Enricher.describe` and have a `label`, oldest first.

    The trees must learn from text models that have not seen the answer. So the later rows are scored by a model of the
    earlier ones, and each fold of merchants by a model of the other folds, which is how a new merchant looks.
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

    truth, is_spare = asked["class"].to_numpy(), (asked["lot"] // _FOLDS % 4 == 0).to_numpy()
    if not 0 < is_spare.mean() < 0.5:  # Too few merchants to set some aside whole.
        is_spare = np.arange(len(truth)) % 4 == 0
    is_right = chosen == truth[:, None]
    matrix = xgboost.DMatrix(features[~is_spare].reshape(-1, features.shape[2]), is_right[~is_spare].ravel())
    trees = xgboost.train(_TREES, matrix, _ROUNDS)
    best, score = _best(trees, chosen[is_spare], features[is_spare])
    # Add one miss at the top score, so that a handful of hits is never taken for certainty.
    isotonic = IsotonicRegression(y_min=0, y_max=1).fit([*score, score.max(), 0], [*(best == truth[is_spare]), 0, 0])
    return Model(TextModel.fit(rows, classes), trees, np.array([isotonic.X_thresholds_, isotonic.y_thresholds_], float))


def _best(trees: xgboost.Booster, chosen: Array, features: Array) -> tuple[Array, Array]:
    """Return each row's best candidate and its uncalibrated score."""
    scores = trees.inplace_predict(features.reshape(-1, features.shape[2])).reshape(chosen.shape)
    return chosen[np.arange(len(chosen)), scores.argmax(axis=1)], scores.max(axis=1) / np.maximum(1, scores.sum(axis=1))
