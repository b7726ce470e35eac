"""Scores the classifier and two baselines on real card transactions. The MCC is hidden, and supplies the label."""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from zlib import crc32

import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks import sized
from benchmarks.inputs import peak_gb
from brp.categorisation.categories import by_mcc, first_level_of
from brp.categorisation.champion import scores
from brp.categorisation.directory import chains
from brp.categorisation.enrichment import Enricher
from brp.categorisation.matching import Matcher
from brp.categorisation.model import Model, train, with_keys
from brp.categorisation.postings import FIELDS, typed
from brp.files.cells import Spelling

_FOLDS = 5


def measure() -> dict[str, float]:
    if not (files := sorted(Path(os.environ.get("BRP_REAL_FILES", "absent"), "cards").glob("pcard_*.csv.gz"))):
        print("Skipped: BRP_REAL_FILES has no card data.", file=sys.stderr)
        return {}
    text = _transactions(files)
    enricher = Enricher(Matcher(chains([])))
    rows = with_keys(enricher.features(enricher.describe(typed(text, Spelling()))))
    is_later = (years := rows["posted_at"].dt.year()) == years.max()
    model = train(rows.filter(~is_later))
    figures = _figures("time", _answers(model, rows, is_later))

    # Each merchant is unseen once. A few have most of the rows, so the merchants are also counted once each.
    lots = pl.Series([crc32(word[::-1].encode()) % _FOLDS for word in rows["one_word"]])
    unseen = pl.concat(_answers(train(rows.filter(lots != n)), rows, lots == n) for n in range(_FOLDS))
    figures |= _figures("unseen", unseen)
    figures |= _figures("merchants", unseen.unique(["method", "one_word"], keep="first"))
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return figures | fresh.submit(_speed, model.to_bytes(), files).result()


def _answers(model: Model, rows: pl.DataFrame, is_asked: pl.Series) -> pl.DataFrame:
    """Mark each method's answers to the asked rows as right or wrong. The baselines learn from the other rows."""
    known, asked = rows.filter(~is_asked), rows.filter(is_asked)
    ours = Enricher(Matcher(chains([])), model=model).classify(asked).with_columns(category=first_level_of("category"))
    answers = {"ours": ours, "lookup": _lookup(known, asked), "tfidf": tfidf(known, asked)}
    return pl.concat(
        answer.select(
            "confidence", asked["one_word"], is_right=asked["label"] == answer["category"], method=pl.lit(name)
        )
        for name, answer in answers.items()
    )


def _figures(split: str, answers: pl.DataFrame) -> dict[str, float]:
    figures: dict[str, float] = {f"categories_{split}_rows": answers.filter(method="ours").height}
    for (method,), marked in answers.group_by("method", maintain_order=True):
        figures |= {f"categories_{split}_{method}_{name}": value for name, value in scores(marked).items()}
    return figures


def _transactions(files: list[Path]) -> pl.DataFrame:
    cards = pl.concat(pl.read_csv(file, infer_schema=False) for file in files).sort("date", maintain_order=True)
    cards = cards.gather_every(sized(1, 200))
    first_levels = {code: category.partition("/")[0] for code, (category, _) in by_mcc().items()}
    label = pl.col("mcc").str.zfill(4).replace_strict(first_levels, default=None)
    given = {"description": pl.col("merchant"), "amount": pl.col("amount"), "posted_at": pl.col("date"), "label": label}
    return cards.select(**{name: pl.lit(None, pl.String) for name in (*FIELDS, "fault")} | given).drop_nulls("label")


def _lookup(known: pl.DataFrame, asked: pl.DataFrame) -> pl.DataFrame:
    """Predict the commonest label of the same descriptor or, for a new descriptor, the commonest label overall."""
    counts = known.group_by("description", category="label").len().sort("len", "category")
    counts = counts.with_columns(confidence=pl.col("len") / pl.sum("len").over("description"))
    best = counts.unique("description", keep="last")
    found = asked.select("description").join(best, on="description", how="left", maintain_order="left")
    return found.with_columns(pl.col("category").fill_null(known["label"].mode()[0]))


def tfidf(known: pl.DataFrame, asked: pl.DataFrame) -> pl.DataFrame:
    """Predict with a logistic regression on the descriptor's character n-grams."""
    distinct = known.group_by("description", "label", maintain_order=True).len()
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    regression = LogisticRegression(C=10, max_iter=400)
    regression.fit(grams.fit_transform(distinct["description"]), distinct["label"], distinct["len"].sqrt())
    chances = regression.predict_proba(grams.transform(asked["description"]))
    return pl.DataFrame(
        {"category": regression.classes_[chances.argmax(axis=1)].tolist(), "confidence": chances.max(axis=1)}
    )


def _speed(model: bytes, files: list[Path]) -> dict[str, float]:
    """Time the path from text to enriched rows, in batches of the flow's size.

    The rows have no MCC, so the classifier handles every row that the directory does not settle.
    """
    text, enricher = _transactions(files), replace(Enricher(Matcher(chains([]))), model=Model.from_bytes(model))
    start = time.perf_counter()
    for batch in text.iter_slices(20_000):
        enricher.enrich(typed(batch, Spelling()))
    return {"categories_rows_per_s": text.height / (time.perf_counter() - start), "categories_peak_gb": peak_gb()}
