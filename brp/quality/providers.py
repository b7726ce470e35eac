"""Scores each provider over some days, for a review of its contract. docs/quality.md defines each figure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from statistics import mean, median

import polars as pl

from brp.answers import periods
from brp.answers.inquiry import Inquiry
from brp.answers.series import difference
from brp.core.text import Row
from brp.core.validation import require_range
from brp.core.vocabulary import LATEST
from brp.datasets.cadence import Cadence, open_market_seconds
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Dataset
from brp.quality.day import start_of
from brp.sources.bkbm_days import today
from brp.sources.registry import cadence_of_load
from brp.warehouse import views
from brp.warehouse.schema import query

USUAL_DAYS = 30
_COMPARABLE = ("spot", "curve", "benchmark")
"""These kinds of dataset are in the same units whoever provides them."""


@dataclass
class Scorecard:
    provider_id: str
    loads: int = 0
    failed_loads: int = 0
    on_time_pct: Decimal | None = None
    median_delay_minutes: int | None = None
    days_missed: int = 0
    outages: int = 0
    outage_minutes: int = 0
    rows_stored: int = 0
    rows_rejected: int = 0
    holds: int = 0
    holds_dismissed: int = 0
    distance_bp: Decimal | None = None
    served_pct: Decimal | None = None


COLUMNS = [each.name for each in fields(Scorecard)]


@dataclass
class Timeliness:
    """This gathers how one provider has kept to its times."""

    delays: list[timedelta] = field(default_factory=list)
    """There is one for each publication, from the time of its rates to their first load."""
    late: int = 0
    days_missed: int = 0
    outages: list[timedelta] = field(default_factory=list)

    def add_daily(self, publications: Sequence[Row], cadence: Cadence, days: Iterable[date], now: datetime) -> None:
        """Count each of some days on which a daily feed was due. The publications are in order of time."""
        first_loads = {each["rate_date"]: each for each in sorted(publications, key=itemgetter("loaded_at"))[::-1]}
        for day in days:
            if day in first_loads:
                self._add(first_loads[day], cadence.due_by(day))
            elif day > publications[0]["rate_date"] and cadence.calendar.is_open(day):
                self.days_missed += cadence.due_by(day) < now

    def add_intraday(self, publications: Sequence[Row], since: date, until: datetime) -> None:
        """Count an intraday feed's quotes from `since`, and each stretch of open market in which it missed two."""
        quotes = pl.DataFrame(publications).unique("valid_at", keep="first", maintain_order=True)
        lead, at = pl.duration(seconds=pl.col("lead_seconds")), pl.col("valid_at")
        life = open_market_seconds(pl.col("stale_after")) - open_market_seconds(at)
        following = open_market_seconds(at.shift(-1, fill_value=pl.lit(until.astimezone(UTC))))
        quotes = quotes.with_columns(
            due=pl.col("stale_after") - lead,
            allowed=life - pl.col("lead_seconds"),
            silence=following - open_market_seconds(pl.max_horizontal(at, pl.lit(start_of(since)))),
        )
        for quote in quotes.iter_rows(named=True):
            if quote["rate_date"] >= since:
                self._add(quote, quote["due"])
            if quote["silence"] > quote["allowed"]:
                self.outages.append(timedelta(seconds=quote["silence"]))

    def _add(self, publication: Row, due: datetime) -> None:
        self.delays.append(max(publication["loaded_at"] - publication["valid_at"], timedelta(0)))
        self.late += publication["loaded_at"] > due


def read_days(now: datetime, first: date | None, last: date | None) -> tuple[date, date]:
    """Complete a range of days. They are New Zealand's, and by default the thirty up to today."""
    last = min(last or LATEST, today(now))
    require_range(first, last)
    return first or last - timedelta(days=USUAL_DAYS - 1), last


def scorecards(inquiry: Inquiry, first: date, last: date) -> list[Scorecard]:
    """Score each provider that has loaded anything by the last day."""
    session, until = inquiry.session, start_of(last + timedelta(days=1))
    began = {row["provider_id"]: row["first_loaded_at"] for row in session.rows(query("providers.first_loads"))}
    cards = {name: Scorecard(name) for name in sorted(began)}
    for counts in ("providers.loads", "providers.holds"):
        for row in session.rows(query(counts), since=start_of(first), until=until):
            vars(cards[row.pop("provider_id")]).update({name: int(count) for name, count in row.items()})

    timeliness, distances = defaultdict[str, Timeliness](Timeliness), defaultdict[str, list[Decimal]](list)
    served, offered = Counter[str](), Counter[str]()
    for dataset in (each for each in DATASETS.values() if each.period != "quarter"):
        sql = query("providers.publications", table=dataset.name)
        publications = session.rows(sql, first_day=first, last_day=last)
        if not publications:
            continue
        shares = _served(inquiry, dataset, first, last)
        for name, its in ((name, list(its)) for name, its in groupby(publications, itemgetter("provider_id"))):
            # History from before a provider's first load was never due.
            since = max(first, began[name].date())
            if intraday := [each for each in its if each["lead_seconds"] is not None]:
                timeliness[name].add_intraday(intraday, since, min(until, inquiry.now))
            else:
                days = (since + timedelta(days=each) for each in range((last - since).days + 1))
                cadence = cadence_of_load(its[-1]["source"], its[-1]["reading"])
                timeliness[name].add_daily(its, cadence, days, inquiry.now)
            served[name], offered[name] = served[name] + shares[name], offered[name] + shares.total()
        if dataset.kind in _COMPARABLE and len({each["provider_id"] for each in publications}) > 1:
            for name, distance in _distances(dataset, _offers(inquiry, dataset, first, last)):
                distances[name].append(distance)

    for name, card in cards.items():
        _fill_in_times(card, timeliness[name])
        card.distance_bp = round(mean(distances[name]), 1) if distances[name] else None
        card.served_pct = _per_cent(served[name], offered[name])
    return [card for name, card in cards.items() if began[name] < until or card.served_pct]


def _fill_in_times(card: Scorecard, kept: Timeliness) -> None:
    minute = timedelta(minutes=1)
    card.on_time_pct = _per_cent(len(kept.delays) - kept.late, len(kept.delays) + kept.days_missed)
    card.median_delay_minutes = round(median(each / minute for each in kept.delays)) if kept.delays else None
    card.days_missed, card.outages = kept.days_missed, len(kept.outages)
    card.outage_minutes = sum(kept.outages, timedelta(0)) // minute


def _served(inquiry: Inquiry, dataset: Dataset, first: date, last: date) -> Counter[str]:
    """Count the rates for dates that were served from each provider. Of exchange rates, NZD's and AUD's count."""
    sql, values = periods.daily_query(inquiry, None, first, last, None)
    sql = query("providers.served", rows=f"({sql})" if dataset is FX_SPOT else dataset.view)
    return Counter({row["provider_id"]: row["rates"] for row in inquiry.session.rows(sql, **values)})


def _offers(inquiry: Inquiry, dataset: Dataset, first: date, last: date) -> list[Row]:
    """Give each provider's rate for each date. Of exchange rates, only the required pairs are compared."""
    days = {"first_day": first, "last_day": last}
    if dataset is FX_SPOT:
        rows = inquiry.session.rows(views.fx_by_provider(has_pair=False), **days)
        return [row for row in rows if (row["base_currency"], row["quote_currency"]) in inquiry.settings.required_pairs]
    sql = query("providers.offers", table=dataset.name, series=", ".join(dataset.series), value=dataset.values[0])
    return inquiry.session.rows(sql, **days)


def _distances(dataset: Dataset, offers: Iterable[Row]) -> Iterator[tuple[str, Decimal]]:
    """Give each rate's provider, and its distance from the median of the other providers' rates for that date."""
    alike: dict[object, dict[str, Decimal]] = defaultdict(dict)
    for row in offers:
        alike[itemgetter(*dataset.series, "rate_date")(row)][row["provider_id"]] = row[dataset.values[0]]
    for rates in (each for each in alike.values() if len(each) > 1):
        for name, rate in rates.items():
            yield name, abs(difference(dataset, rate, median(rates[other] for other in rates if other != name)))


def _per_cent(part: int, whole: int) -> Decimal | None:
    return round(Decimal(100 * part) / whole, 1) if whole else None
