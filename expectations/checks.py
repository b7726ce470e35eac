"""The kinds of check that suites are made of."""

from collections.abc import Collection, Iterable

import great_expectations.expectations as gxe
import polars as pl

from brp.domain.datasets.dataset import CLOCK_GRACE, Context
from brp.domain.reading.numbers import RATE

UNIT = 10**8
LARGEST = 10**18 - 1


def scaled(rate: pl.Expr) -> pl.Expr:
    """Turn a rate into a whole number of hundred-millionths, so that it is compared exactly."""
    return rate.cast(RATE).to_physical().cast(pl.Int64)


def identity(*fields: str) -> pl.Expr:
    """Hash these fields into one number, which Pandas compares far faster than a tuple."""
    return pl.struct(fields).hash()


def filled(*columns: str) -> list[gxe.Expectation]:
    """Expect these columns to have no nulls. Every other kind of check ignores a null."""
    return [gxe.ExpectColumnValuesToNotBeNull(column=name, description=f"{name} is filled") for name in columns]


def one_of(column: str, allowed: Collection[object], what: str) -> gxe.Expectation:
    description = f"{column} is {what}"
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=sorted(allowed, key=str), description=description)


def between(column: str, least: int, most: int, description: str) -> gxe.Expectation:
    return gxe.ExpectColumnValuesToBeBetween(column=column, min_value=least, max_value=most, description=description)


def at_least(column: str, other: str) -> gxe.Expectation:
    description = f"{column} is at least {other}"
    return gxe.ExpectColumnPairValuesAToBeGreaterThanB(
        column_A=column, column_B=other, or_equal=True, description=description
    )


def true(column: str, description: str) -> gxe.Expectation:
    """Expect a column of ones and zeros to be 1 in every row.

    The column should be Int64, because Great Expectations checks narrower types a row at a time.
    """
    return between(column, 1, 1, description)


def unique(column: str, fields: Iterable[str]) -> gxe.Expectation:
    return gxe.ExpectColumnValuesToBeUnique(column=column, description=f"no two rows share {', '.join(fields)}")


def not_in_the_future(column: str, context: Context) -> gxe.Expectation:
    """Expect no time to be later than now plus CLOCK_GRACE. The column holds microseconds since 1970."""
    latest = int((context.now + CLOCK_GRACE).timestamp() * 10**6)
    return gxe.ExpectColumnValuesToBeBetween(column=column, max_value=latest, description=f"{column} has come")
