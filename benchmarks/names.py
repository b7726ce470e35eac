"""Scores merchants' names and places, with and without a list of places, and names beside real MCCs."""

import os
import random
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import sized
from benchmarks.census import CONSUMER_TRADES, as_on_a_statement, businesses
from benchmarks.first_install import enriched
from brp.categorisation.categories import first_level_of
from brp.categorisation.directory import chains
from brp.categorisation.enrichment import Enricher
from brp.categorisation.localities import key_of, localities
from brp.categorisation.matching import Matcher
from brp.categorisation.places import SCHEMA, Places
from brp.categorisation.words import words_of

_COPIES, _MANY, _CUT_PLACE = 4, sized(1_000_000, 100), 9
_IS_AUTOMATIC = pl.col("routing") == "AUTO"


def measure(lot: int = 0) -> dict[str, float]:
    if (census := businesses()) is None:
        print("Skipped: BRP_REAL_FILES has no census.", file=sys.stderr)
        return {}
    enricher, shown = Enricher(Matcher(chains([]))), descriptors(census.filter(lot=lot))
    marked = marks(enricher, shown)
    figures: dict[str, Any] = {
        "names_census_named": marked["is_named"].mean(),
        "names_census_name_right": marked["is_name_right"].mean(),
        "names_census_place_right": marked["is_place_right"].mean(),
        "names_census_shown_place_right": marked.drop_nulls("place")["is_place_right"].mean(),
        "names_census_cut_place_right": marks(enricher, _with_cut_places(shown))["is_place_right"].mean(),
        "names_census_both_right": (marked["is_name_right"] & marked["is_place_right"]).mean(),
    }
    return figures | _with_a_list(enricher, census, shown) | _with_mccs(enricher)


def descriptors(census: pl.DataFrame) -> pl.DataFrame:
    rows, chance = pl.concat([census] * _COPIES), random.Random(2)
    shown = [as_on_a_statement(name, chance, is_held_out=lot == 0) for name, lot in rows.select("name", "lot").rows()]
    return rows.hstack(
        pl.DataFrame(shown, ["description", "cut_name", "place"], orient="row", infer_schema_length=None)
    )


def _with_cut_places(shown: pl.DataFrame) -> pl.DataFrame:
    """Take the descriptors whose place has over nine characters, and cut it to nine."""
    long, place = shown.filter(pl.col("place").str.len_chars() > _CUT_PLACE), pl.col("place")
    texts = long.select("description", place, cut=place.str.head(_CUT_PLACE)).rows()
    return long.with_columns(description=pl.Series([text.replace(whole, cut) for text, whole, cut in texts]))


def marks(enricher: Enricher, shown: pl.DataFrame) -> pl.DataFrame:
    """Mark each name and place. A name must be the words shown, or a chain of its trade that begins them."""
    found = enriched(enricher, shown).select(
        "merchant_name", "chain", "locality", found_category=first_level_of("category")
    )
    rows = shown.hstack(found).to_dicts()
    return shown.hstack(found).with_columns(
        is_named=pl.col("merchant_name").is_not_null(),
        is_name_right=pl.Series([_is_name_right(row) for row in rows]),
        is_place_right=pl.Series([key_of(row["locality"] or "") == key_of(row["place"] or "") for row in rows]),
    )


def _is_name_right(row: dict[str, str]) -> bool:
    if row["chain"]:
        is_its_trade = row["found_category"] == row["label"]
        return is_its_trade and _letters(row["name"]).removeprefix("THE").startswith(
            _letters(row["chain"]).removeprefix("THE")
        )
    return _letters(row["merchant_name"] or "") == _letters(row["cut_name"])


def _letters(name: str) -> str:
    """Reduce a name to its letters and digits, without a company's suffix, whole or cut."""
    return re.sub(r"( (PTY|PT|P|LTD|LT|L|LIM[ITED]*|INC))+$", "", " ".join(words_of(name))).replace(" ", "")


def _with_a_list(enricher: Enricher, census: pl.DataFrame, shown: pl.DataFrame) -> dict[str, float]:
    """Use the census as the list, with the held-out businesses and then without them.

    The census has no addresses. Every held-out business is listed in each place that its descriptors name. The others
    are listed in no locality, so any of them may be taken for one that is not listed.
    """
    others = census.join(shown, on="name", how="anti").select("name", category="label")
    held_out = shown.select("name", category="label", locality="place")
    with_all, without = (_places(*parts) for parts in ((others, held_out), (others,)))
    found = enriched(replace(enricher, places=with_all), shown).with_columns(shown["label"], truth=shown["name"])
    consumer, is_right = (
        found.filter(pl.col("label").is_in(CONSUMER_TRADES)),
        first_level_of("category") == pl.col("label"),
    )
    strangers = enriched(replace(enricher, places=without), shown)
    is_misled = _IS_AUTOMATIC & (pl.col("category_source") == "place") & (first_level_of("category") != shown["label"])
    figures = {
        "names_listed_all_automatic": found.select(_IS_AUTOMATIC.mean()).item(),
        "names_listed_all_automatic_precision": found.filter(_IS_AUTOMATIC).select(is_right.mean()).item(),
        "names_listed_consumer_automatic": consumer.select(_IS_AUTOMATIC.mean()).item(),
        "names_listed_consumer_automatic_precision": consumer.filter(_IS_AUTOMATIC).select(is_right.mean()).item(),
        "names_unlisted_falsely_matched": strangers["place_name"].is_not_null().mean(),
        "names_unlisted_misled": strangers.select(is_misled.mean()).item(),
    }
    distinct = descriptors(census).unique("description", maintain_order=True).head(20_000)
    many, start = _many_places(census), time.perf_counter()
    large = replace(enricher, places=Places.from_bytes(_places(many, held_out).to_bytes()))
    figures["names_million_places_import_s"], start = time.perf_counter() - start, time.perf_counter()
    enriched(large, distinct)
    figures["names_million_places_distinct_rows_per_s"] = distinct.height / (time.perf_counter() - start)
    strangers = enriched(
        replace(enricher, places=_places(_many_places(census.join(shown, on="name", how="anti")))), shown
    )
    return figures | {
        "names_million_places_falsely_matched": strangers.select(pl.col("place_name").is_not_null().mean()).item()
    }


def _places(*parts: pl.DataFrame) -> Places:
    return Places.of(pl.concat([SCHEMA.to_frame(), *parts], how="diagonal"))


def _many_places(census: pl.DataFrame) -> pl.DataFrame:
    """Make up a million places, each from two of the census's names, in real localities."""
    one, other = (census.sample(_MANY, with_replacement=True, seed=seed) for seed in (1, 2))
    towns = pl.DataFrame(localities()).sample(_MANY, with_replacement=True, seed=3)
    name = one["name"].str.extract(r"^(\S+)") + " " + other["name"].str.extract(r"(\S+ ?\S*)$")
    return towns.select("latitude", "longitude", locality="name", name=name, category=other["label"])


def _with_mccs(enricher: Enricher) -> dict[str, Any]:
    """Take Toronto's card rows down the whole path, with their MCCs."""
    files = sorted(Path(os.environ["BRP_REAL_FILES"], "cards").glob("pcard_*.csv.gz"))
    cards = pl.concat(pl.read_csv(file, infer_schema=False) for file in files).gather_every(sized(1, 100))
    cards = cards.select("mcc", "amount", description="merchant", country=pl.lit("CA"))
    found = enriched(enricher, cards, "mcc", "amount", "country").filter(pl.col("kind") == "purchase")
    sure = found.with_columns(had=enriched(enricher, found)["chain_confidence"] >= 0.85).filter("had")
    return {
        "names_toronto_purchases": found.height,
        "names_toronto_named": found["merchant_name"].is_not_null().mean(),
        "names_toronto_automatic": found.select(_IS_AUTOMATIC.mean()).item(),
        "names_toronto_sure_chains": sure.height,
        "names_toronto_sure_chains_unnamed_by_mcc": sure["chain"].null_count(),
        "names_toronto_sure_chains_overruled_by_mcc": sure["chain_category"].null_count(),
    }
