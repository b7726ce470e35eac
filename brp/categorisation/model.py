"""The classifier: XGBoost chooses among a row's candidates, and a fitted curve makes its score a probability."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl
import xgboost
from numpy.typing import NDArray
from scipy.sparse import hstack
from scipy.special import expit, logit
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from brp.categorisation.postings import ZONE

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

Array = NDArray[Any]
CANDIDATES = 4
KEYS = ("description", "merchant", "two_words", "one_word")
"""A row is compared with the labelled rows on each of these columns, from the strictest to the loosest."""
_HABIT_LABELS, _HABIT_SHARE = 20, 0.98
_SEVERAL_MERCHANTS = 5
_HASHERS = [
    HashingVectorizer(n_features=2**17, alternate_sign=False, norm=None, binary=True, dtype=np.float32, **options)
    for options in ({"analyzer": "char_wb", "ngram_range": (2, 5)}, {"token_pattern": r"\S+"})
]

_LOG_AMOUNT = pl.col("amount").cast(pl.Float64).abs().log1p()


@dataclass(frozen=True)
class TextModel:
    """A text model scores categories from a merchant's name. It holds plain data, so storing it needs no pickle."""

    classes: list[str]
    rarity: Array
    """This holds each n-gram's inverse document frequency."""
    weights: Array
    """The weights have a column for each class and a row for each n-gram. The last row holds the intercepts."""
    typical: Array
    """Each row holds a class's share of the merchants, and the mean and standard deviation of its log amounts."""
    seen: pl.DataFrame
    """This table records how each key was labelled.

    Its columns are `kind` (one of KEYS), `key`, `class`, the class's `share` of the key's labels, and their `total`.
    """

    @classmethod
    def fit(cls, rows: pl.DataFrame, classes: list[str]) -> "TextModel":
        """Fit to rows that have KEYS and `class`. Each merchant counts once, or big ones would drown the rest."""
        merchants = rows.unique(["merchant", "class"], maintain_order=True)
        grams, target = _grams(merchants["merchant"]), merchants["class"].to_numpy()
        frequency = np.bincount(grams.indices, minlength=grams.shape[1])
        rarity = (np.log((1 + len(target)) / (1 + frequency)) + 1).astype(np.float32)
        weights, present = np.zeros((grams.shape[1] + 1, len(classes)), np.float32), np.unique(target)
        weights[-1] = -2
        if len(present) > 1:
            machine = LinearSVC(C=0.5, random_state=0).fit(weighted(grams, rarity), target)
            fitted = np.vstack([machine.coef_.T, machine.intercept_])
            weights[:, present] = np.hstack([-fitted, fitted]) if len(present) == 2 else fitted
        typical = np.full((len(classes), 3), np.nan, np.float32)
        for at, *figures in (
            merchants.group_by("class").agg(pl.len() / len(target), a=_LOG_AMOUNT.mean(), b=_LOG_AMOUNT.std()).rows()
        ):
            typical[at] = [np.nan if figure is None else figure for figure in figures]
        return cls(classes, rarity, weights, typical, pl.concat(_seen(rows, kind) for kind in KEYS))

    def candidates(self, rows: pl.DataFrame) -> tuple[Array, Array]:
        """Return the likeliest classes of each row, and a vector of features for each of those candidates.

        The first feature is the name's score, which is above zero if the name is more like that class than the rest.
        The starter model's opinion comes last among the features, so that a stored model without it can ignore it.
        """
        names, at = np.unique(rows["merchant"].to_numpy(), return_inverse=True)
        scores = (weighted(_grams(names), self.rarity) @ self.weights[:-1] + self.weights[-1])[at]
        shares, totals = zip(*(self._looked_up(rows, kind) for kind in KEYS), strict=True)
        hints = [self._agreeing(rows[name]) for name in ("word_category", "chain_category", "mcc_category")]
        blend = scores + 2 * shares[0] + 2 * shares[1] + shares[2] + shares[3] / 2 + np.nansum(hints, axis=0) / 2
        by_name, name_confidence = (
            self._agreeing(rows["name_category"]) > 0,
            rows["name_confidence"].to_numpy()[:, None],
        )
        chosen = np.argsort(-blend, axis=1)[:, :CANDIDATES]

        def picked(matrix: Array) -> Array:
            return np.take_along_axis(matrix, chosen, axis=1)

        context, typical, best = _context(rows), self.typical[chosen], picked(blend)
        rival = np.where(np.arange(chosen.shape[1]) == 0, best[:, 1:2], best[:, :1])
        own = [*map(picked, (scores, scores - scores.max(axis=1, keepdims=True), *shares, *hints)), best - rival]
        own += [chosen, typical[..., 0], (context[:, :1] - typical[..., 1]) / (typical[..., 2] + 0.1)]
        shared = np.repeat(np.column_stack([*totals, context])[:, None, :], chosen.shape[1], axis=1)
        starter = np.where(picked(by_name), name_confidence, -name_confidence)[:, :, None]
        return chosen, np.concatenate([np.stack(own, axis=2), shared, starter], axis=2, dtype=np.float32)

    def grounds(self, rows: pl.DataFrame, classes: Array, name_scores: Array) -> pl.DataFrame:
        """Say what supports the class given for each row. `name_scores` has that class's score from the row's name.

        The merchant `is_labelled` if it has any label. The class `is_habit` if the merchant has many labels, and nearly
        all of them are that class. The name `resembles` the class if it is like those of several of its merchants.
        """
        shares, totals = self._looked_up(rows, "merchant")
        merchants = np.bincount(self.seen.filter(kind="merchant")["class"], minlength=len(self.classes))
        return pl.DataFrame(
            {
                "is_labelled": totals > 0,
                "is_habit": (shares[np.arange(rows.height), classes] >= _HABIT_SHARE) & (totals >= _HABIT_LABELS),
                "resembles": (name_scores > 0) & (merchants[classes] >= _SEVERAL_MERCHANTS),
            }
        )

    def _looked_up(self, rows: pl.DataFrame, kind: str) -> tuple[Array, Array]:
        """Look up each row's key in `seen`, and return each class's share of its labels and the number of labels."""
        found = rows.select(key=kind).with_row_index().join(self.seen.filter(kind=kind), on="key")
        shares, totals = np.zeros((rows.height, len(self.classes)), np.float32), np.zeros(rows.height, np.float32)
        shares[found["index"], found["class"]], totals[found["index"]] = found["share"], found["total"]
        return shares, totals

    def _agreeing(self, hints: pl.Series) -> Array:
        """Score each class: 1 if it is the hint, a half if it only shares the first level, and NaN with no hint."""
        values, at = np.unique(hints.fill_null("").to_numpy(), return_inverse=True)

        def agreement(hint: str, name: str) -> float:
            return (hint.startswith(name) + (hint.split("/")[0] == name.split("/")[0])) / 2 if hint else np.nan

        return np.array([[agreement(hint, name) for name in self.classes] for hint in values], np.float32)[at]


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


def with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the two loosest KEYS: the first two words of the merchant's name, and the first word."""
    words = pl.col("merchant").str.strip_prefix("THE ").str.split(" ")
    return rows.with_columns(two_words=words.list.head(2).list.join(" "), one_word=words.list.first())


def _grams(names: Any) -> Any:
    return hstack([hasher.transform(names) for hasher in _HASHERS], format="csr")


def weighted(grams: Any, rarity: Array) -> Any:
    """Weigh each n-gram by its rarity, and scale each row to a length of one."""
    scaled = grams.copy()
    scaled.data *= rarity[scaled.indices]
    return normalize(scaled)


def _seen(rows: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Work out each class's share of the labels under each key of one kind.

    A later label counts for more, since merchants change. Under a loose key each merchant counts once.
    """
    rows = rows.with_columns(weight=2 ** (6 * pl.int_range(pl.len()) / pl.len()))
    rows = rows if kind in KEYS[:2] else rows.unique(["merchant", "class"], keep="last", maintain_order=True)
    counts = rows.group_by("class", key=pl.col(kind)).agg(pl.sum("weight"), n=pl.len())
    share, total = pl.col("weight") / pl.sum("weight").over("key"), pl.sum("n").over("key")
    return counts.select("key", "class", kind=pl.lit(kind), share=share, total=total)


def _context(rows: pl.DataFrame) -> Array:
    """Build the features that are the same for all of a row's candidates, such as its amount, MCC and hour."""

    def coded(name: str) -> pl.Expr:
        codes = {value: crc32(value.encode()) % 4096 for value in rows[name].drop_nulls().unique()}
        return pl.col(name).replace_strict(codes, default=None, return_dtype=pl.Int64)

    local = pl.col("posted_at").dt.convert_time_zone(ZONE)
    return (
        rows.select(
            *(_LOG_AMOUNT, pl.col("mcc").cast(pl.Int64), *map(coded, ("channel", "country", "chain"))),
            is_round=pl.col("amount").cast(pl.Float64) % 5 == 0,
            hour=local.dt.hour(),
            weekday=local.dt.weekday(),
            letters=pl.col("merchant").str.len_chars(),
        )
        .cast(pl.Float32)
        .to_numpy()
    )
