"""Passes rows only if every expectation of their suite is met, and builds the expectations that the suites share.

The monitor measures with the same suites.
"""

import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import polars as pl
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context import AbstractDataContext
from great_expectations.data_context.data_context.context_factory import project_manager
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import Expectation, ExpectColumnValuesToBeInSet, ExpectTableRowCountToBeBetween

from brp.core.errors import Code, PlatformError
from brp.core.text import counted
from brp.datasets.dataset import CLOCK_GRACE, Context
from brp.files.cells import RATE
from brp.quality.scoring import Result

_ONE_AT_A_TIME = RLock()
"""Great Expectations keeps one context for the whole process."""

UNIT = 10**8
LARGEST = 10**18 - 1


@dataclass(frozen=True)
class Suite:
    """A suite holds a dataset's expectations and the columns that they look at."""

    columns: Callable[[Context], dict[str, pl.Expr]]
    """This builds the columns to check.

    Rates go in as whole hundred-millionths, since a decimal bound would become a float.
    """
    expectations: Callable[[Context], list[Expectation]]


Measure = Callable[[str, Suite, pl.DataFrame, Context], list[Result]]


def check(name: str, suite: Suite, rows: pl.DataFrame, context: Context) -> tuple[str, ...]:
    """Run a suite on the rows, and name the checks that passed.

    Any failure raises QUALITY_GATE_FAILED. Having no rows is a failure, and so is a check that cannot be run.
    """
    expectations, frame = _prepared(name, suite, rows, context)
    with _ONE_AT_A_TIME:
        project, batches = _gate()
        project_manager.set_project(project)  # Private API: the only way to switch back to a context.
        outcome = batches.get_batch({"dataframe": frame}).validate(expectations(), result_format="BASIC")
    results = list(map(_result, outcome.results))
    if failed := [f"{result.name} ({result.detail})" for result in results if not result.passed]:
        raise PlatformError(Code.QUALITY_GATE_FAILED, f"{name} failed these checks: {'; '.join(failed)}")
    return tuple(result.name for result in results)


@contextmanager
def documented(folder: Path) -> Iterator[Measure]:
    """Yield a function that runs a suite as a Checkpoint. Afterwards, replace the Data Docs in `folder`.

    They have the results, and show no value from any row.
    """
    with _ONE_AT_A_TIME:
        project, batches = _new_project("warehouse")
        store = {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(folder)}
        site: Any = {"class_name": "SiteBuilder", "store_backend": store, "show_how_to_buttons": False}
        site["site_index_builder"] = {"class_name": "DefaultSiteIndexBuilder"}
        project.add_data_docs_site("brp", site)

        def measure(name: str, suite: Suite, rows: pl.DataFrame, context: Context) -> list[Result]:
            expectations, frame = _prepared(re.sub(r"\W", "_", name), suite, rows, context)
            definition = gx.ValidationDefinition(name=name, data=batches, suite=project.suites.add(expectations()))
            checkpoint = gx.Checkpoint(
                name=name,
                validation_definitions=[project.validation_definitions.add(definition)],
                result_format={"result_format": "BASIC", "partial_unexpected_count": 0},
            )
            run = project.checkpoints.add(checkpoint).run(
                batch_parameters={"dataframe": frame}, run_id=gx.core.RunIdentifier(name, context.now)
            )
            (outcome,) = run.run_results.values()
            return list(map(_result, outcome.results))

        yield measure
        shutil.rmtree(folder, ignore_errors=True)
        project.build_data_docs(site_names=["brp"])


def _prepared(
    name: str, suite: Suite, rows: pl.DataFrame, context: Context
) -> tuple[Callable[[], gx.ExpectationSuite], Any]:
    """Give a function that builds the Great Expectations suite, and the Pandas frame to run it on.

    The caller builds the suite later, because a suite belongs to the context that is current when it is made.
    """
    expectations: list[Expectation] = [ExpectTableRowCountToBeBetween(min_value=1, description="there are rows")]
    expectations += suite.expectations(context) if rows.height else []
    frame = (rows.select(**suite.columns(context)) if rows.height else rows).to_pandas()
    for each in expectations:
        # The library copies a set of values dozens of times, and those that no row has change nothing.
        if isinstance(each, ExpectColumnValuesToBeInSet) and isinstance(each.value_set, list):
            present = set(frame[each.column].unique())
            each.value_set = [value for value in each.value_set if value in present] or each.value_set
    return lambda: gx.ExpectationSuite(name, expectations), frame


@cache
def _gate() -> tuple[AbstractDataContext, BatchDefinition[None]]:
    return _new_project("gate")


def _new_project(name: str) -> tuple[AbstractDataContext, BatchDefinition[None]]:
    project = gx.get_context(mode="ephemeral")
    project.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = project.data_sources.add_pandas(name).add_dataframe_asset("rows")
    return project, asset.add_batch_definition_whole_dataframe("all")


def _result(result: ExpectationValidationResult) -> Result:
    assert result.expectation_config
    count = result.result.get("unexpected_count")
    detail = f"{counted(count, 'row')} did not" if count else "it does not" if result.result else "it could not be run"
    return Result(str(result.expectation_config.description), bool(result.success), None if result.success else detail)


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
