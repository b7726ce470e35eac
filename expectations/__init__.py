"""Great Expectations suites, and the one gate that runs them.

The library takes these functions as its gate. Each imports Great Expectations when it is first called, because that
takes seconds which a flow would rather spend while its server starts.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

import polars as pl

from brp.core.imports import lasting_imports, put_off
from brp.datasets.dataset import Context
from brp.delivery.declared import DeclaredMirror
from brp.delivery.mirror import Mirror, R


@cache
def prepare() -> None:
    """Import Great Expectations and the suites for rates, as quickly as that can be done."""
    with lasting_imports(), put_off("scipy.stats", "altair"):  # They serve only statistical checks that no suite has.
        import_module("expectations.suites")


def check_rates(dataset: str, rows: pl.DataFrame, context: Context) -> tuple[str, ...]:
    """Run a dataset's suite, and name the checks that its rows passed. Any failure raises QUALITY_GATE_FAILED."""
    prepare()
    from expectations.gate import check
    from expectations.suites import SUITES

    return check(dataset, SUITES[dataset], rows, context)


def check_view(mirror: Mirror[R], rows: Sequence[R], context: Context) -> None:
    """Run the gate on the rows that a write-back has read.

    An empty view passes, because a retraction may still have rows to remove from the consumer's table.
    """
    if not rows:
        return
    frame = pl.DataFrame([vars(row) for row in rows], infer_schema_length=None)
    if not isinstance(mirror, DeclaredMirror):
        check_rates(mirror.dataset, frame, context)
        return
    prepare()
    from expectations.gate import check
    from expectations.monitoring import declared_suite

    check(mirror.name, declared_suite(mirror.declaration, frame.schema), frame, context)


def check_ticks(feed_table: str, rows: pl.DataFrame, context: Context) -> None:
    prepare()
    from expectations import ticks
    from expectations.gate import check

    check(feed_table, ticks.SUITES[feed_table], rows, context)


def check_categorised(rows: pl.DataFrame, context: Context) -> None:
    prepare()
    from expectations.categorisation import CATEGORISED
    from expectations.gate import check

    check("categorised_transactions", CATEGORISED, rows, context)
