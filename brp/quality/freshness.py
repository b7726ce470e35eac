"""Says how fresh each served series is and, for one that is stale, why. A curve counts as one series."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from brp.answers.inquiry import Inquiry
from brp.answers.series import Series, newest
from brp.core.text import Row, minute
from brp.core.vocabulary import PAIR, withdrawal_dates
from brp.datasets.catalogue import FX_SPOT, series_name
from brp.datasets.dataset import Dataset
from brp.quality.scoring import is_unmonitored
from brp.warehouse.schema import query

_BY_STATUS = {
    "failed": "failed with {error_code}. Mend that, and load it again.",
    "retracted": "was undone. Load a corrected file.",
    "loaded": "had nothing newer. Check its schedule, or ask the provider for a newer rate.",
}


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
    """List a dataset's series, starting with the one that went stale first. Withdrawn currencies are left out."""
    found, reasons = dict[str, Row](), StaleReasons(inquiry, dataset)
    withdrawn = {code for code, day in withdrawal_dates().items() if day < inquiry.now.date()}
    for row in (each for each in newest(inquiry, dataset) if not withdrawn & {each.get(name) for name in PAIR}):
        found.setdefault(series_name(dataset, [row[name] for name in dataset.curve or dataset.series]), row)
    stale = {title: row for title, row in found.items() if row["stale_after"] < inquiry.now}
    rests_on = _legs(inquiry, stale) if dataset is FX_SPOT else {title: {title} for title in stale}
    watched = "provider_id" if dataset is FX_SPOT else dataset.watched
    return [
        Freshness(
            title,
            Series.of(dataset, row),
            row["provider_id"],
            row["rate_date"],
            row["stale_after"],
            is_unmonitored=is_unmonitored(inquiry.settings.unmonitored, dataset.name, row[watched]),
            why_stale=reasons.of(row["provider_id"], rests_on[title]) if title in stale else None,
        )
        for title, row in sorted(found.items(), key=lambda each: each[1]["stale_after"])
    ]


def _legs(inquiry: Inquiry, board: dict[str, Row]) -> dict[str, set[str]]:
    """Name the published pairs that each of some rates is worked out from."""
    ids = {title: list(map(int, (row["row_ids"] or "").split())) for title, row in board.items()}
    wanted = ", ".join(map(str, set[int]().union(*ids.values())))
    legs = inquiry.session.rows(query("report.board_legs", row_ids=wanted)) if wanted else []
    pairs = {leg["row_id"]: f"{leg['base_currency']}/{leg['quote_currency']}" for leg in legs}
    return {title: {title, *(pairs[id_] for id_ in its)} for title, its in ids.items()}


@dataclass
class StaleReasons:
    """This looks for the reason why a provider's rates of one dataset have gone stale."""

    inquiry: Inquiry
    dataset: Dataset

    @cached_property
    def _holds(self) -> list[Row]:
        rows = self.inquiry.session.rows(query("show.holds"), everything=False)
        return [hold for hold in rows if hold["dataset"] == self.dataset.name]

    @cached_property
    def _last_loads(self) -> dict[str, Row]:
        rows = self.inquiry.session.rows(query("report.last_loads"), dataset=self.dataset.name)
        return {row["provider_id"]: row for row in rows}

    def of(self, provider_id: str, series: set[str] | None = None) -> str:
        """Give the reason and the next step for a rate that rests on some series or, with none, for all its rates."""
        for hold in self._holds:
            if hold["provider_id"] == provider_id and (series is None or hold["series"] in series):
                return f"A newer rate is held. Release or dismiss hold {hold['id']}."
        if not (load := self._last_loads.get(provider_id)):
            return "It has no provider of its own. Load a newer rate."
        last = f"The last load from {provider_id}, run {load['run_id']} at {minute(load['written_at'])},"
        return f"{last} {_BY_STATUS[load['status']].format(**load)}"
