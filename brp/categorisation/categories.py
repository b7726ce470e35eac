"""The categories, each written `L1/L2` or `L1`, and the starter tables that lead to them."""

import re
import tomllib
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

OTHER = "OTHER"
AUTOMATIC, ASKING = Decimal("0.85"), Decimal("0.60")
"""A category is applied silently from AUTOMATIC up. From ASKING up the customer is asked. Below that it is OTHER."""
MCC_CONFIDENCE, VAGUE_MCC_CONFIDENCE = 0.9, 0.6
"""These confidences are set by judgement. Only a model's confidence is calibrated on labels."""


@cache
def starter(name: str) -> dict[str, Any]:
    """Read one of the starter tables that are bundled in `data/`."""
    return tomllib.loads((files(__package__) / "data" / f"{name}.toml").read_text("utf-8"))


@cache
def known_categories() -> frozenset[str]:
    both = starter("mcc")["categories"]
    return frozenset({*both, *(name.partition("/")[0] for name in both), OTHER})


def category_of(first: str | None, second: str | None = None) -> str | None:
    """Join two levels into a category, or return None if there is no such category.

    For example, `Eating out` and `fast food` give EATING_OUT/FAST_FOOD.
    """
    name = "/".join(re.sub(r"[\s-]+", "_", part.strip().upper()) for part in (first, second) if part)
    name = moved_categories().get(name, name)
    return name if name in known_categories() else None


def moved_categories() -> dict[str, str]:
    """Map each category that stored data may have, but that has since moved, to where it is now."""
    return dict(starter("mcc")["moved"])


def first_level(category: str) -> str:
    return category.partition("/")[0]


@cache
def by_mcc() -> dict[str, tuple[str, float]]:
    """Map each merchant category code (MCC) to its category and confidence. A single code overrides a range."""
    table, found = starter("mcc"), {}
    entries = [(entry, category) for category, codes in table["categories"].items() for entry in codes.split()]
    for entry, category in sorted(entries, key=lambda each: "-" not in each[0]):
        for code in (f"{number:04}" for number in range(int(entry[:4]), int(entry[-4:]) + 1)):
            found[code] = category, VAGUE_MCC_CONFIDENCE if code in table["vague"].split() else MCC_CONFIDENCE
    return found


def labels_of(first: pl.Series, second: pl.Series) -> pl.Series:
    """Join two columns of levels into categories, with null where there is no such category."""
    return pl.Series(map(category_of, first, second), dtype=pl.String)


def as_levels(category: pl.Expr) -> list[pl.Expr]:
    levels = category.str.split("/").list
    return [levels.first().alias("category_l1"), levels.get(1, null_on_oob=True).alias("category_l2")]


def first_level_of(category: str | pl.Expr) -> pl.Expr:
    return (pl.col(category) if isinstance(category, str) else category).str.split("/").list.first()
