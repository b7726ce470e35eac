"""Gathers what a person needs in order to decide a hold. It only reads."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from brp.adapters.warehouse import approvals, holds
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS, FX_SPOT
from brp.domain.datasets.dataset import Dataset
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row
from brp.domain.serving.changes import Shift
from brp.services.answers import series as any_series
from brp.services.answers.inquiry import Inquiry
from brp.services.answers.release_effect import release_effect
from brp.services.answers.series import Series

_REACH = {"instant": timedelta(days=45), "day": timedelta(days=45), "quarter": timedelta(days=4 * 365)}
_INTRADAY_REACH = timedelta(days=1)


@dataclass(frozen=True)
class Review:
    hold: Row
    series: Series
    suspect: Row
    """This is the held row that the hold's reason names."""
    rows: list[Row]
    """These are all the held rows, oldest first."""
    load: Row
    """This is the log's entry for the load that brought the suspect row."""
    providers: dict[str, list[Row]]
    """This gives each provider's accepted rates of the series, around the suspect's date."""
    is_intraday: bool
    served_until: datetime | None
    """This is when the rate that is served in the suspect's place goes stale."""
    effect: list[Shift]
    """These served series would change if the hold were released now."""
    requests: list[Row]
    """These proposals to release the hold wait for a second person."""
    decisions: list[Row]
    overrides: list[Row]
    """These overrides of the same pair are proposed or in force."""


def review(inquiry: Inquiry, hold_id: str) -> Review:
    session = inquiry.session
    if not (hold := holds.find(session, hold_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no hold {hold_id}")
    dataset, rows = DATASETS[hold["dataset"]], holds.read_rows(session, hold)
    suspect = _suspect(dataset, hold, rows.to_dicts())
    series = Series.of(dataset, suspect)
    providers, is_intraday = _around(inquiry, series, suspect, hold["provider_id"])
    may_be_released = hold["status"] in ("open", "superseded")
    return Review(
        hold=hold,
        series=series,
        suspect=suspect,
        rows=rows.to_dicts(),
        load=session.rows(query("holds.load_of"), load_seq=suspect["load_seq"], dataset=dataset.name)[0],
        providers=providers,
        is_intraday=is_intraday,
        served_until=holds.served_until(session, [dataset.name]).get(hold_id),
        effect=release_effect(inquiry, hold, rows) if may_be_released else [],
        requests=approvals.waiting_for(session, hold_id),
        decisions=session.rows(query("explain.decisions"), id=hold_id),
        overrides=_overrides(inquiry, series) if dataset is FX_SPOT else [],
    )


def _overrides(inquiry: Inquiry, series: Series) -> list[Row]:
    live = (row for row in inquiry.session.rows(query("show.overrides")) if row["status"] in ("proposed", "approved"))
    return [row for row in live if {row["base_currency"], row["quote_currency"]} == set(series.pair)]


def _suspect(dataset: Dataset, hold: Row, rows: list[Row]) -> Row:
    def likeness(row: Row) -> tuple[object, ...]:
        is_named = (row[dataset.values[0]], row["valid_at"]) == (hold["held_value"], hold["valid_at"])
        return row["is_suspect"], is_named, row["valid_at"], row["load_seq"]

    return max(rows, key=likeness)


def _around(inquiry: Inquiry, series: Series, suspect: Row, provider_id: str) -> tuple[dict[str, list[Row]], bool]:
    """Give each provider's rates around a suspect's date, and say whether they are quotes within the day."""
    day = suspect["rate_date"]
    if series.dataset is FX_SPOT:
        last_days = day - _INTRADAY_REACH, day + _INTRADAY_REACH
        quotes = any_series.stored_by_provider(inquiry, series, *last_days)
        own = {row["valid_at"]: row["rate_date"] for row in (*quotes.get(provider_id, ()), suspect)}
        if len(own) > len(set(own.values())):
            return any_series.by_provider(inquiry, series, *last_days) | quotes, True
    reach = _REACH[series.dataset.period]
    return any_series.by_provider(inquiry, series, day - reach, day + reach), False
