"""Says how fresh each served series is and, for one that is stale, why. A curve counts as one series."""

from dataclasses import dataclass
from datetime import date, datetime

from brp.answers.inquiry import Inquiry
from brp.answers.series import Series, newest
from brp.core.text import Row, minute
from brp.datasets.catalogue import FX_SPOT, series_name
from brp.datasets.dataset import Dataset
from brp.warehouse.schema import query


@dataclass(frozen=True)
class Freshness:
    title: str
    series: Series
    """For a curve, this is its first point."""
    provider_id: str
    rate_date: date | None
    stale_after: datetime
    is_unmonitored: bool
    why_stale: str | None
    """This gives the reason and the next step. It is None if the series is fresh."""


def freshness_of(inquiry: Inquiry, dataset: Dataset) -> list[Freshness]:
    """List a dataset's series, starting with the one that went stale first."""
    ignored, found = {name.upper() for name in inquiry.settings.unmonitored}, dict[str, Row]()
    for row in newest(inquiry, dataset):
        found.setdefault(series_name(dataset, [row[name] for name in dataset.curve or dataset.series]), row)
    rows = sorted(found.items(), key=lambda each: each[1]["stale_after"])
    causes = Causes(inquiry) if rows and rows[0][1]["stale_after"] < inquiry.now else None
    return [
        Freshness(
            title,
            Series.of(dataset, row),
            row["provider_id"],
            row["rate_date"],
            row["stale_after"],
            is_unmonitored=bool(ignored & {dataset.name.upper(), row.get(dataset.watched, title).upper()}),
            why_stale=causes.of(dataset, row["provider_id"], title)
            if causes and row["stale_after"] < inquiry.now
            else None,
        )
        for title, row in rows
    ]


class Causes:
    """This looks for the reason why a provider's rates have gone stale."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._holds = inquiry.session.rows(query("show.holds"), everything=False)
        self._last_loads = {row["provider_id"]: row for row in inquiry.session.rows(query("report.last_loads"))}

    def of(self, dataset: Dataset, provider_id: str, title: str | None = None) -> str:
        """Give the reason and the next step, for one series or, with no `title`, for all of a provider's."""
        for hold in self._holds:
            names = set(hold["series"].split("/")) if dataset is FX_SPOT else {hold["series"]}
            is_about_it = not title or names & ({*title.split("/")} if dataset is FX_SPOT else {title})
            if is_about_it and (hold["dataset"], hold["provider_id"]) == (dataset.name, provider_id):
                return f"A newer rate is held. Release or dismiss hold {hold['id']}."
        if not (load := self._last_loads.get(provider_id)):
            return "It has no provider of its own. Load a newer rate."
        last = f"The last load from {provider_id}, run {load['run_id']} at {minute(load['written_at'])},"
        if load["status"] == "failed":
            return f"{last} failed with {load['error_code']}. Mend that, and load it again."
        return f"{last} had nothing newer. Check its schedule, or ask the provider for a newer rate."
