"""The Python API. It only reads, and holds the warehouse only for the length of each call."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from brp.answers import curves, fx, lineage, periods
from brp.answers.curves import CurvePoint
from brp.answers.explain import explain_rate
from brp.answers.fx import Conversion, SpotRate, spot_rate
from brp.answers.inquiry import Inquiry, dataset_named, table_query
from brp.answers.lineage import Original, Step
from brp.answers.periods import PeriodRates, read_period
from brp.bootstrap import Platform, bootstrap
from brp.core.errors import UsageError
from brp.core.imports import require_extra
from brp.core.secrets import masked
from brp.core.validation import required_pair
from brp.datasets.dataset import Dataset
from brp.sample import or_sample
from brp.warehouse.embedded import SAMPLE_FOLDER

if TYPE_CHECKING:
    import polars as pl
    from pyiceberg.table import Table

Day = date | str
"""A day is a date, or its text as YYYY-MM-DD."""


def connect(home: Path | str | None = None, *, as_of: datetime | None = None) -> Rates:
    """Read the settings as `brp` does, and give the warehouse's rates. Nothing is opened until a question is asked.

    `home` names another folder that has a DuckDB warehouse. With `as_of`, every answer is as it was known then.
    """
    platform = bootstrap()
    if home:
        platform = replace(platform, folder=Path(home).expanduser())
        if not (platform.warehouse.is_embedded and (platform.folder / "warehouse.duckdb").is_file()):
            raise UsageError(f"{home} has no DuckDB warehouse that these settings would read", "Check the path.")
    return Rates(platform, as_of, may_be_sample=not home)


def categorise(
    frame: Any,
    *,
    columns: Mapping[str, str] | None = None,
    money_out: Literal["positive", "negative"] | None = None,
    day_first: bool | None = None,
) -> pl.DataFrame:
    """Give the kind, merchant, place and category of each row of a Polars or pandas frame, as `brp categorise` does.

    The result has a row for each row, in order. `columns` gives the heading of any field that has an unusual one.
    """
    require_extra("categorisation")
    from brp.categorisation.batches import categorise_rows
    from brp.categorisation.postings import customer_warehouse, private_errors
    from brp.categorisation.statements import Reading, read_frame
    from brp.files.cells import Spelling

    if money_out not in (None, "positive", "negative"):
        raise UsageError(f"money_out is {money_out!r}", "Give positive or negative.")
    platform, headings = bootstrap(), {name: str(heading) for name, heading in (columns or {}).items()}
    with private_errors():
        rows = read_frame(frame, Reading(Spelling(day_first), money_out, headings))
        return categorise_rows(rows, customer_warehouse(platform.warehouse), platform.settings)


@dataclass(frozen=True, repr=False)
class Rates:
    """These methods answer questions about the rates. Each raises PlatformError, with the reason, if it cannot.

    A method's own `as_of` takes the place of the connection's. `provider` asks for one provider's rates, whatever the
    provider order says. A rate for a date is never stale; a current one that is stale needs `allow_stale`.
    """

    _platform: Platform
    as_of: datetime | None = None
    may_be_sample: bool = False

    def fx(
        self,
        pair: str,
        on: Day | None = None,
        *,
        provider: str | None = None,
        allow_stale: bool = False,
        as_of: datetime | None = None,
    ) -> SpotRate:
        """Give the rate of any pair, such as `NZD/USD`: the current one, or that for a date."""
        with self._asking(as_of) as inquiry:
            return spot_rate(inquiry, required_pair(pair), _day(on), provider, allow_stale)

    def fx_history(
        self,
        pair: str | None = None,
        start: Day | None = None,
        end: Day | None = None,
        *,
        provider: str | None = None,
        as_of: datetime | None = None,
    ) -> pl.DataFrame:
        """Give a row for each publication day, both ends included. With no pair, give all those of NZD and AUD."""
        with self._asking(as_of) as inquiry:
            wanted = required_pair(pair) if pair else None
            sql, values = periods.daily_query(inquiry, wanted, _day(start), _day(end), provider)
            return inquiry.session.frame(sql, **values)

    def fx_period(
        self, pair: str, period: str, *, provider: str | None = None, as_of: datetime | None = None
    ) -> PeriodRates:
        """Give the average and end rates for a period such as `2026-03`, `2026-Q1`, `2026` or `FY2026`."""
        with self._asking(as_of) as inquiry:
            wanted = read_period(str(period), inquiry.settings.financial_year_end)
            return periods.period_rates(inquiry, wanted, required_pair(pair), provider)[0]

    def convert(
        self,
        amount: Decimal | int | str,
        from_currency: str,
        to_currency: str,
        on: Day | None = None,
        *,
        provider: str | None = None,
        allow_stale: bool = False,
        as_of: datetime | None = None,
    ) -> Conversion:
        """Convert an amount at the unrounded mid, and round it once to its new currency's minor unit."""
        pair = fx.read_currency(from_currency), fx.read_currency(to_currency)
        with self._asking(as_of) as inquiry:
            return fx.convert(inquiry, fx.read_amount(amount), pair, _day(on), provider, allow_stale)

    def convert_frame(
        self,
        frame: pl.DataFrame,
        *,
        provider: str | None = None,
        allow_missing: bool = False,
        as_of: datetime | None = None,
    ) -> pl.DataFrame:
        """Convert each row's `amount` from its `from_currency` to its `to_currency`, at the rate for its date, `on`.

        The frame comes back in its own order, with `rate`, `converted`, `rate_date` and `provider_id` added.
        """
        from brp.answers.conversions import convert_frame  # Polars is slow to import.

        with self._asking(as_of) as inquiry:
            return convert_frame(inquiry, frame, provider, allow_missing)

    def curve_rate(
        self,
        curve: str,
        tenor: str | int,
        on: Day | None = None,
        *,
        dataset: str = "swap_curve",
        allow_stale: bool = False,
        as_of: datetime | None = None,
    ) -> CurvePoint:
        """Give a curve's rate at a tenor such as `30M`, or at a number of months. It is never extrapolated."""
        with self._asking(as_of) as inquiry:
            return curves.rate_at(inquiry, _curves(dataset), curve, tenor, _day(on), allow_stale)

    def curve(
        self,
        curve: str,
        on: Day | None = None,
        *,
        dataset: str = "swap_curve",
        allow_stale: bool = False,
        as_of: datetime | None = None,
    ) -> pl.DataFrame:
        """Give a curve's published points, shortest first, each with its source and its convention."""
        import polars as pl  # Slow to import.

        with self._asking(as_of) as inquiry:
            points = curves.points(inquiry, _curves(dataset), curve, _day(on), allow_stale)
        return pl.DataFrame(map(asdict, points), schema_overrides={"rate": pl.Decimal(18, 8)})

    def table(
        self, name: str, start: Day | None = None, end: Day | None = None, *, as_of: datetime | None = None
    ) -> pl.DataFrame:
        """Give the rows of any table that `brp export` writes, such as `benchmark_rates`, between two dates."""
        sql, values = table_query(name, _day(start), _day(end))
        with self._asking(as_of) as inquiry:
            return inquiry.session.frame(sql, **values)

    def explain(self, name: str, on: Day | None = None, *, as_of: datetime | None = None) -> list[Step]:
        """Trace a rate, such as `NZD/USD` or `NZ 2Y`, to its files, its authors and its holds."""
        with self._asking(as_of) as inquiry:
            return [Step(step, masked(detail)) for step, detail in explain_rate(inquiry, name, _day(on))]

    def original(self, run_id: str) -> Original:
        """Give the bytes that a load read, checked against their hash. A `source_version` finds them too."""
        with self._asking(None) as inquiry:
            return lineage.original(inquiry, run_id)

    def ticks_sql(self, query: str, *, as_of: datetime | None = None) -> pl.DataFrame:
        """Run one SELECT on the tick tables, such as `market_data.fx_rates`. This needs the extra `ticks`."""
        tick_tables = self._tick_tables()
        import polars as pl

        from brp.ticks import queries

        answer = queries.select(tick_tables, query, as_of or self.as_of)
        if len(set(answer.column_names)) < answer.num_columns:
            raise UsageError("two of the query's columns have the same name", "Name each with AS.")
        return pl.DataFrame(answer)

    def tick_bars(
        self,
        series: str | None = None,
        every: str = "1m",
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        as_of: datetime | None = None,
        source: str | None = None,
    ) -> pl.DataFrame:
        """Give the open, high, low and close of a pair, an ISIN or an index, from `start` until just before `end`."""
        tick_tables = self._tick_tables()
        from brp.ticks import queries

        return queries.bars(tick_tables, series, every, (start, end), as_of or self.as_of, source)

    def _tick_tables(self) -> dict[str, Table]:
        require_extra("ticks")
        from brp.ticks.lake import open_tables

        return open_tables(self._platform.settings, create=False, folder=self._platform.folder)

    def _asking(self, as_of: datetime | None) -> AbstractContextManager[Inquiry]:
        has_sample = self.may_be_sample and (self._platform.folder / SAMPLE_FOLDER).is_dir()
        return (or_sample(self._platform) if has_sample else self._platform).inquiring(as_of or self.as_of)


def _day(day: Day | None) -> date | None:
    if isinstance(day, datetime):
        raise UsageError(f"{day} is a time, and its date depends on the zone", "Give a date.")
    try:
        return day if day is None or isinstance(day, date) else date.fromisoformat(day.strip())
    except (AttributeError, ValueError):
        raise UsageError(f"{day} is not a date", "Write it as YYYY-MM-DD.") from None


def _curves(name: str) -> Dataset:
    dataset = dataset_named(name)
    if not (dataset and dataset.kind == "curve"):
        raise UsageError(f"{name} is not a dataset of curves", "Choose swap_curve, ois_curve or government_yields.")
    return dataset
