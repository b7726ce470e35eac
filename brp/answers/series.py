"""Finds a series of any dataset by its name, and gives its history: what was served, and what each provider said."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from brp.answers import periods
from brp.answers.fx import spot_rate
from brp.answers.inquiry import Inquiry, dated_rows
from brp.answers.lineage import matching
from brp.core.errors import Code, PlatformError
from brp.core.text import Row
from brp.core.validation import require_range, required_pair
from brp.core.vocabulary import Pair, length_in_days
from brp.datasets.catalogue import FX_SPOT, curve_title, series_name
from brp.datasets.dataset import Dataset
from brp.rates.snapshots import loaded_providers
from brp.warehouse import views
from brp.warehouse.schema import query


@dataclass(frozen=True)
class Series:
    """A series is one rate through time, such as NZD/USD or the New Zealand two-year swap rate."""

    dataset: Dataset
    fields: Mapping[str, str]
    """This gives the value of each of the dataset's `series` fields."""

    @classmethod
    def of(cls, dataset: Dataset, row: Row) -> "Series":
        return cls(dataset, {name: row[name] for name in dataset.series})

    @property
    def name(self) -> str:
        return series_name(self.dataset, list(self.fields.values()))

    @property
    def pair(self) -> Pair:
        return self.fields["base_currency"], self.fields["quote_currency"]

    @property
    def curve(self) -> dict[str, str]:
        """Give the fields that name the curve which the series is a point of."""
        return {name: self.fields[name] for name in self.dataset.curve}

    @property
    def curve_title(self) -> str:
        return curve_title(self.dataset, series_name(self.dataset, list(self.curve.values())))


def newest(inquiry: Inquiry, dataset: Dataset) -> list[Row]:
    """Give the newest served row of each of a dataset's series, with tenors in order of length."""
    if dataset is FX_SPOT:
        least = inquiry.session.value(query("fx.least_current_row_id"))  # Knowing this saves reading the history.
        return inquiry.session.rows(query("fx.current_with_dates"), least_row_id=least)
    rows = dated_rows(inquiry, dataset, None)[1]
    if dataset.tenors:
        rows.sort(key=lambda row: ([row[name] for name in dataset.subject_fields], length_in_days(row["tenor"])))
    return rows


def find(inquiry: Inquiry, dataset: Dataset, name: str, day: date | None = None) -> tuple[Series, Row]:
    """Find a series by its name, and give its newest served row. Any cross of two currencies is a series.

    For one that is no longer served, the row is that of `day`.
    """
    try:
        return _find_on(inquiry, dataset, name, None)
    except PlatformError as error:
        if not day or error.code is not Code.RATE_NOT_FOUND:
            raise
    return _find_on(inquiry, dataset, name, day)


def _find_on(inquiry: Inquiry, dataset: Dataset, name: str, day: date | None) -> tuple[Series, Row]:
    if dataset is FX_SPOT:
        row = spot_rate(inquiry, required_pair(name), day, allow_stale=True).as_row()
        return Series.of(dataset, row), row
    for row in dated_rows(inquiry, dataset, day)[1]:
        if (series := Series.of(dataset, row)).name.upper() == name.strip().upper():
            return series, row
    cause = f"{dataset.name} {'had' if inquiry.as_of else 'has'} no served rate called {name}"
    raise PlatformError(Code.RATE_NOT_FOUND, cause, f"`brp show {dataset.command}` lists those that are served.")


def served_between(inquiry: Inquiry, series: Series, first: date, last: date) -> tuple[list[str], list[Row]]:
    """Give the columns and the rows of the rate that is served for each date in a range."""
    if series.dataset is FX_SPOT:
        sql, values = periods.daily_query(inquiry, series.pair, first, last, None)
        return inquiry.session.table(sql, **values)
    require_range(first, last)
    sql = query("dated.of_series", view=series.dataset.view, is_series=matching(series.fields))
    return inquiry.session.table(sql, **series.fields, first_day=first, last_day=last)


def possible_providers(inquiry: Inquiry, series: Series) -> set[str]:
    """Name, without reading any history, every provider that may have rates of a series."""
    if series.dataset is not FX_SPOT:
        return loaded_providers(inquiry.session)
    base, quote = series.pair
    return {row["provider_id"] for row in inquiry.session.rows(query("fx.quoting_both"), base=base, quote=quote)}


def by_provider(inquiry: Inquiry, series: Series, first: date, last: date) -> dict[str, list[Row]]:
    """Give each provider's rate for each of its dates in a range, whether or not that provider may be served."""
    if series.dataset is not FX_SPOT:
        return stored_by_provider(inquiry, series, first, last)
    base, quote = series.pair
    return _grouped(
        inquiry.session.rows(views.fx_by_provider(), base=base, quote=quote, first_day=first, last_day=last)
    )


def differences(dataset: Dataset, ours: list[Row], theirs: list[Row]) -> list[Row]:
    """Compare two providers' rates on each date that both have."""
    value = dataset.values[0]
    by_date = {row["rate_date"]: row[value] for row in theirs}
    both = {row["rate_date"]: (row[value], by_date[row["rate_date"]]) for row in ours if row["rate_date"] in by_date}
    return [
        {"rate_date": day, "ours": one, "theirs": other, "difference": difference(dataset, one, other)}
        for day, (one, other) in both.items()
    ]


def difference(dataset: Dataset, one: Decimal, other: Decimal) -> Decimal:
    """Say how far one rate is above another: in forward points for a forward, and otherwise in basis points."""
    if dataset.kind == "forward":
        return one - other
    return round(10_000 * (one / other - 1) if dataset.limit.is_relative else 100 * (one - other), 2)


def unit_of_difference(dataset: Dataset) -> str:
    return "forward points" if dataset.kind == "forward" else "basis points"


def stored_by_provider(inquiry: Inquiry, series: Series, first: date, last: date) -> dict[str, list[Row]]:
    """Give every rate that each provider published of a series in a range. For FX that is each quote, and no cross."""
    dataset, session, key = series.dataset, inquiry.session, series.fields
    if dataset.identity:  # Providers may spell one place differently.
        sql = query(
            "explain.identity", dataset=dataset.name, identity=", ".join(dataset.identity), is_named=matching(key)
        )
        key = next(iter(session.rows(sql, **key)), key)
    sql = query("dated.by_provider", table=dataset.name, value=dataset.values[0], is_series=matching(key))
    return _grouped(session.rows(sql, **key, first_day=first, last_day=last))


def curve_up_to(inquiry: Inquiry, series: Series, day: date) -> list[Row]:
    """Give the points of the series' whole curve, shortest first, as it is served for a date or the last before it."""
    sql = query("dated.curve_up_to", view=series.dataset.view, is_curve=matching(series.curve))
    return sorted(inquiry.session.rows(sql, **series.curve, day=day), key=lambda row: length_in_days(row["tenor"]))


def _grouped(rows: list[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["provider_id"]].append(row)
    return dict(groups)
