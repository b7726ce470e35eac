"""Scores a first install, with no labels of the bank's own, on the census's businesses that it has not seen."""

import random
import sys
import time

import polars as pl

from benchmarks.categorisation import tfidf
from benchmarks.census import CONSUMER_TRADES, as_on_a_statement, businesses
from brp.categorisation.categories import first_level_of
from brp.categorisation.champion import scores
from brp.categorisation.directory import chains
from brp.categorisation.enrichment import Enricher
from brp.categorisation.matching import Matcher
from brp.categorisation.postings import FIELDS, typed
from brp.files.cells import Spelling

_COPIES, _PRECISION = 4, 0.95


def measure() -> dict[str, float]:
    if (census := businesses()) is None:
        print("Skipped: BRP_REAL_FILES has no census.", file=sys.stderr)
        return {}
    enricher, chance = Enricher(Matcher(chains([]))), random.Random(1)
    named = census.with_columns(description=pl.col("name").str.to_uppercase())
    cut = pl.concat([census] * _COPIES)
    shown = [
        as_on_a_statement(name, chance, is_held_out=lot == 0).text for name, lot in cut.select("name", "lot").rows()
    ]
    cut = cut.with_columns(description=pl.Series(shown))

    figures: dict[str, float] = {"first_install_businesses": census.filter(lot=0).height}
    for form, rows in (("names", named), ("statements", cut)):
        known, asked = rows.filter(pl.col("lot") != 0), rows.filter(lot=0)
        for method, answers in (("ours", _ours(enricher, asked)), ("tfidf", tfidf(known, asked))):
            marked = answers.select(
                "confidence", asked["label"], is_right=answers["category"].eq_missing(asked["label"])
            )
            consumer = marked.filter(pl.col("label").is_in(CONSUMER_TRADES))
            found = {f"all_{name}": value for name, value in scores(marked).items()}
            found |= {f"consumer_{name}": value for name, value in scores(consumer).items()}
            found["consumer_best_share"] = _best_share(consumer)
            figures |= {f"first_install_{form}_{method}_{name}": value for name, value in found.items()}

    distinct, start = cut.unique("description", maintain_order=True), time.perf_counter()
    for batch in distinct.iter_slices(20_000):
        _ours(enricher, batch)
    return figures | {"first_install_distinct_rows_per_s": distinct.height / (time.perf_counter() - start)}


def enriched(enricher: Enricher, rows: pl.DataFrame, *given: str) -> pl.DataFrame:
    """Take descriptions, and any other fields that are `given`, down the whole path, as `brp categorise` does."""
    empty = {name: pl.lit(None, pl.String) for name in (*FIELDS, "fault")}
    return enricher.enrich(typed(rows.select(**empty | {name: name for name in ("description", *given)}), Spelling()))


def _ours(enricher: Enricher, rows: pl.DataFrame) -> pl.DataFrame:
    return enriched(enricher, rows).select("confidence", category=first_level_of("category"))


def _best_share(marked: pl.DataFrame) -> float:
    """Give the largest share that any threshold makes automatic with 95% right, had the answers been known."""
    ranked = marked.sort("confidence", descending=True, nulls_last=True).with_row_index("count", offset=1)
    precise = ranked.filter(pl.col("is_right").cum_sum() >= _PRECISION * pl.col("count"))
    return float(precise["count"][-1] / marked.height) if precise.height else 0.0
