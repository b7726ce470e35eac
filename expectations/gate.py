"""The gate: rows pass only if every expectation of their suite is met."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Lock

import great_expectations as gx
import polars as pl
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import Expectation, ExpectTableRowCountToBeBetween

from domain.datasets.dataset import Context
from domain.errors import Code, PlatformError
from domain.rows import counted

_ONE_AT_A_TIME = Lock()
"""Great Expectations keeps one context for the whole process."""


@dataclass(frozen=True)
class Suite:
    """A dataset's expectations."""

    columns: Callable[[Context], dict[str, pl.Expr]]
    """What they look at. Rates go in as whole hundred-millionths, since a decimal bound would become a float."""
    expectations: Callable[[Context], list[Expectation]]


def check(name: str, suite: Suite, rows: pl.DataFrame, context: Context) -> int:
    """The number of checks passed. No rows, or a check that cannot be run, is a failure."""
    expectations = [ExpectTableRowCountToBeBetween(min_value=1, description="there are rows")]
    results = _run(name, [*expectations, *(suite.expectations(context) if rows.height else [])], rows, suite, context)
    if failed := [_describe(result) for result in results if not result.success]:
        raise PlatformError(Code.QUALITY_GATE_FAILED, f"{name} failed these checks: {'; '.join(failed)}")
    return len(results)


def _run(
    name: str, expectations: list[Expectation], rows: pl.DataFrame, suite: Suite, context: Context
) -> list[ExpectationValidationResult]:
    frame = (rows.select(**suite.columns(context)) if rows.height else rows).to_pandas()
    with _ONE_AT_A_TIME:
        batch = _whole_frame().get_batch({"dataframe": frame})
        return list(batch.validate(gx.ExpectationSuite(name, expectations), result_format="BASIC").results)


@cache
def _whole_frame() -> BatchDefinition[None]:
    gc.freeze()  # The library's objects live for ever; each full collection would spend 0.1 s on them.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return (
        context.data_sources.add_pandas("gate").add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")
    )


def _describe(result: ExpectationValidationResult) -> str:
    assert result.expectation_config
    count = result.result.get("unexpected_count")
    detail = f"{counted(count, 'row')} did not" if count else "it does not" if result.result else "it could not be run"
    return f"{result.expectation_config.description} ({detail})"
