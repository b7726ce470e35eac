"""Converts between a column of categories and the two columns of their levels."""

import polars as pl

from brp.categorisation.categories import category_of


def labels_of(first: pl.Series, second: pl.Series) -> pl.Series:
    """Join two columns of levels into categories, with null where there is no such category."""
    return pl.Series(map(category_of, first, second), dtype=pl.String)


def as_levels(category: pl.Expr) -> list[pl.Expr]:
    levels = category.str.split("/").list
    return [levels.first().alias("category_l1"), levels.get(1, null_on_oob=True).alias("category_l2")]


def first_level_of(category: str | pl.Expr) -> pl.Expr:
    return (pl.col(category) if isinstance(category, str) else category).str.split("/").list.first()
