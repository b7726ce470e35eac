"""The monitor's suites: each dataset's own with timeliness checks added, and those of registered tables."""

from dataclasses import replace
from datetime import timedelta

import great_expectations.expectations as gxe
import polars as pl

from brp.datasets.dataset import Context
from brp.datasets.own_tables import Bounds, Checks
from brp.delivery.declared import Declaration
from brp.files.cells import WIDE
from brp.quality.scoring import Result
from expectations import gate
from expectations.gate import Suite

_FLAGS = {
    "is_overdue": "the newest rates are fresh",
    "precedes_gap": "no recent publication day is missing",
    "is_thinner": "the newest curves have every tenor",
}
_MOST_NAMED = 6


def with_timeliness(suite: Suite, rows: pl.DataFrame) -> Suite:
    """Add a check for each flag that the rows have been marked with."""
    flags = _flags(rows)
    return Suite(
        lambda context: suite.columns(context) | {f"not_{flag}": (~pl.col(flag)).cast(pl.Int64) for flag in flags},
        lambda context: [*suite.expectations(context), *(gate.true(f"not_{f}", name) for f, name in flags.items())],
    )


def _flags(rows: pl.DataFrame) -> dict[str, str]:
    return {flag: name for flag, name in _FLAGS.items() if flag in rows.columns}


def naming_the_late(results: list[Result], rows: pl.DataFrame) -> list[Result]:
    """Rewrite the detail of each failed timeliness check so that it names what is late."""
    late = {name: rows.filter(f)["watched"].unique().sort().head(_MOST_NAMED) for f, name in _flags(rows).items()}
    return [
        replace(result, detail=f"not so for {', '.join(late[result.name])}")
        if len(late.get(result.name, ()))
        else result
        for result in results
    ]


def declared_suite(declared: Declaration, schema: pl.Schema) -> Suite:
    """Build the suite of a declared write-back: its own checks, and that its key is filled and unique."""
    own = table_suite(declared.gated, schema)
    key = table_suite(Checks(not_null=declared.key), schema)
    return Suite(
        lambda context: own.columns(context) | key.columns(context) | {"its key": gate.identity(*declared.key)},
        lambda context: [
            *key.expectations(context),
            gate.unique("its key", declared.key),
            *own.expectations(context),
        ],
    )


def table_suite(table: Checks, schema: pl.Schema) -> Suite:
    def columns(context: Context) -> dict[str, pl.Expr]:
        found = {name: pl.col(name) for name in table.not_null}
        found |= {"unique key": gate.identity(*table.unique)} if table.unique else {}
        found |= {f"{name} in range": _within(name, bounds) for name, bounds in table.ranges.items()}
        found |= {f"{name} as text": pl.col(name).cast(pl.String) for name in table.formats}
        for name, hours in table.fresh_within_hours.items():
            is_fresh = pl.lit(False)
            if schema[name].is_temporal():
                # A time far ahead is a mistake, and must not keep its series fresh. A day allows for any zone.
                window = context.now - timedelta(hours=hours), context.now + timedelta(hours=hours, days=1)
                is_fresh = pl.col(name).cast(pl.Datetime("us", "UTC")).is_between(*window).any()
                is_fresh = is_fresh.over(series) if (series := table.series_of(name)) else is_fresh
            found[f"{name} is fresh"] = is_fresh.cast(pl.Int64)
        return found

    def expectations(context: Context) -> list[gxe.Expectation]:
        return [
            *gate.filled(*table.not_null),
            *([gate.unique("unique key", table.unique)] if table.unique else []),
            *(gate.true(f"{name} in range", f"{name} is in its range") for name in table.ranges),
            *(
                gxe.ExpectColumnValuesToMatchRegex(
                    column=f"{name} as text", regex=f"^(?:{form.pattern})$", description=f"{name} has its format"
                )
                for name, form in table.formats.items()
            ),
            *(
                gate.true(f"{name} is fresh", f"{_newest(name, table.series_of(name))} is under {hours} hours old")
                for name, hours in table.fresh_within_hours.items()
            ),
        ]

    return Suite(columns, expectations)


def _newest(column: str, series: list[str]) -> str:
    return f"the newest {column}" + (f" of each {' and '.join(series)}" if series else "")


def _within(name: str, bounds: Bounds) -> pl.Expr:
    """Give 1 where a value is within its bounds, and 0 where it is outside them or is not a number.

    A null gives 1, because `not_null` is the check for nulls.
    """
    value = pl.col(name).cast(pl.String).cast(WIDE, strict=False)
    low = value >= bounds.min if bounds.min is not None else pl.lit(True)
    high = value <= bounds.max if bounds.max is not None else pl.lit(True)
    return (pl.col(name).is_null() | (low & high & value.is_not_null()).fill_null(False)).cast(pl.Int64)
