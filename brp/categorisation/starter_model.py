"""The model that ships with the product: a linear model that gives a first-level category from a merchant's name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix, hstack
from scipy.special import expit, logit, softmax
from sklearn.feature_extraction.text import HashingVectorizer

from brp.categorisation.categories import first_level
from brp.categorisation.model import Array, weighted
from brp.categorisation.words import (
    hint_of,
    is_company,
    is_where,
    trade_of,
    trade_of_cut,
    trade_within,
    without_address,
)

FILE = "starter_model.npz"
BUCKETS = 2**15
"""Character n-grams are hashed into this many buckets, and so are words. The model therefore holds no name."""
VOTES = ("a trade", "the last trade", "a cut trade", "a hint", "a second hint", "a glued trade")
"""These are the ways in which the tables of words can speak for a category."""
_HASHERS = [
    HashingVectorizer(n_features=BUCKETS, alternate_sign=False, norm=None, binary=True, dtype=np.float32, **options)
    for options in ({"analyzer": "char_wb", "ngram_range": (2, 5)}, {"token_pattern": r"\S+"})
]


class Name(NamedTuple):
    """A name holds the words that say what a merchant is, and none that only say where it is."""

    words: list[str]
    is_company: bool

    @classmethod
    def of(cls, words: list[str]) -> "Name":
        """Make a name from the words that `without_noise` gives."""
        return cls([word for word in without_address(words) if not is_where(word)], is_company(words))


@dataclass(frozen=True)
class StarterModel:
    classes: list[str]
    rarity: Array
    """This holds each bucket's inverse document frequency."""
    weights: Array
    """The weights have a column for each class, and a row for each column that `text_features` gives."""
    vote_weights: Array
    """These have a row for each class, and a column for each of VOTES."""
    calibration: Array
    """These weigh the `signs` of an answer, to give the chance that it is right."""

    def predict(self, names: Sequence[Name]) -> pl.DataFrame:
        """Give a first-level `category` and its `confidence` for each name."""
        marks = votes(names, self.classes)
        scores = text_features(names, self.rarity) @ self.weights + (marks * self.vote_weights).sum(axis=2)
        categories = pl.Series("category", self.classes).gather(scores.argmax(axis=1))
        confidence = expit(signs(names, scores, marks) @ self.calibration)
        return pl.DataFrame([categories, pl.Series("confidence", confidence, pl.Float64)])

    def to_bytes(self) -> bytes:
        """Serialise the model as plain arrays. The weights are rounded to sixteenths, which makes the file small."""
        file = BytesIO()
        np.savez_compressed(
            file,
            classes=np.array(self.classes),
            rarity=self.rarity.astype(np.float16),
            sixteenths=np.round(self.weights * 16).astype(np.int16),
            vote_weights=self.vote_weights,
            calibration=self.calibration,
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "StarterModel":
        with np.load(BytesIO(data), allow_pickle=False) as parts:
            weights = parts["sixteenths"].astype(np.float32) / 16
            rarity = parts["rarity"].astype(np.float32)
            return cls(parts["classes"].tolist(), rarity, weights, parts["vote_weights"], parts["calibration"])


@cache
def shipped() -> StarterModel:
    return StarterModel.from_bytes((files(__package__) / "data" / FILE).read_bytes())


def buckets(names: Sequence[Name]) -> Any:
    """Count the n-grams and words of each name in their buckets. Each distinct word is hashed once, for speed."""
    numbers = dict[str, int]()
    kept = [[numbers.setdefault(word, len(numbers)) for word in name.words] for name in names]
    starts = np.cumsum([0, *map(len, kept)])
    columns = [number for each in kept for number in each]
    words = csr_matrix((np.ones(len(columns), np.float32), columns, starts), shape=(len(names), len(numbers) + 1))
    return words @ hstack([hasher.transform([*numbers, ""]) for hasher in _HASHERS], format="csr")


def text_features(names: Sequence[Name], rarity: Array) -> Any:
    """Give each name's weighted buckets, then whether it is a company's, and then a 1 for the intercept."""
    flags = np.array([[name.is_company, 1] for name in names], np.float32)
    return hstack([weighted(buckets(names), rarity), csr_matrix(flags)], format="csr")


def votes(names: Sequence[Name], classes: list[str]) -> Array:
    """Mark, for each name and class, which of VOTES speak for that class."""
    marks = np.zeros((len(names), len(classes), len(VOTES)), np.float32)
    places = {name: at for at, name in enumerate(classes)}
    for row, name in enumerate(names):
        last = None
        for word in name.words:
            if trade := trade_of(word):
                last = places[first_level(trade)]
                marks[row, last, 0] = 1
            elif hint := hint_of(word):
                marks[row, places[hint], 4 if marks[row, places[hint], 3] else 3] = 1
            elif trade := trade_of_cut(word):
                marks[row, places[first_level(trade)], 2] = 1
            elif trade := trade_within(word):
                marks[row, places[first_level(trade)], 5] = 1
        if last is not None:
            marks[row, last, 1] = 1
    return marks


def signs(names: Sequence[Name], scores: Array, marks: Array) -> Array:
    """Give the signs that each name's best class is right: its odds, the votes for and against it, and which it is."""
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    odds = logit(softmax(scores, axis=1)[rows, best].clip(max=0.999))
    for_it = marks[rows, best]
    against_it = np.minimum(marks.sum(axis=1) - for_it, 1)
    is_one_word = [len(name.words) < 2 for name in names]
    return np.column_stack([odds, odds.clip(min=0), for_it, against_it, is_one_word, np.eye(scores.shape[1])[best]])
