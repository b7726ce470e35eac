"""What the hold rules know as one provider's rows of one dataset arrive, and the doubts that they can raise."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from functools import cached_property

import polars as pl

from brp.checks.limits import Tolerances
from brp.core.text import Row, minute
from brp.core.vocabulary import tenor_months
from brp.datasets.dataset import Dataset, Limit, Point
from brp.datasets.usual_sizes import usual_range
from brp.rates.crosses import ONE_FIXING
from brp.rates.order import Order

Series = tuple[str, ...]

A_YEAR = timedelta(days=366)
RECENT = timedelta(days=14)
"""A rate that is older than this is history, which is judged only for slips that no market makes."""
_PIPS_IN_AN_UNKNOWN_SPOT = 10_000


class Cause(StrEnum):
    """A cause names the rule that holds a rate. The hardest to release come first."""

    UNAPPROVED = "unapproved"
    DISMISSED = "dismissed"
    INCONSISTENT = "inconsistent"
    THINNER = "thinner"
    RANGE = "range"
    JUMP = "jump"
    SURPRISE = "surprise"


WITNESSABLE = (Cause.RANGE, Cause.JUMP, Cause.SURPRISE)
"""Another provider that agrees settles these. Only a person, or a better file, settles the others."""


@dataclass(frozen=True)
class Doubt:
    cause: Cause
    rows: Sequence[int]
    """The numbers of the doubted rows, among those that are being judged."""
    because: str
    """The end of a sentence that begins with the rate, such as `is outside the range 0.35 to 0.95`."""
    accepted_value: Decimal | None = None


def jump(points: Sequence[Point], accepted: Point, limit: Limit, steps: int | None = None) -> Doubt:
    """Doubt rates that follow on from each other and are far from an accepted one."""
    because = f"is {limit.describe(max(points), accepted, steps)}"
    return Doubt(Cause.JUMP, [point.row for point in points], because, accepted.value)


def point_of(dataset: Dataset, row: Row, provider_id: str) -> Point:
    return Point(row["valid_at"], row[dataset.values[0]], f"{provider_id}'s rate of {time_of(row)}", row.get("row", -1))


def time_of(row: Row) -> str:
    """Name a rate's quarter, date or time. One that came with only a date is filed at midnight UTC."""
    is_dated = row["fixing_at"] == datetime.combine(row["rate_date"], time(0), UTC)
    return str(row.get("index_period") or (row["rate_date"] if is_dated else minute(row["valid_at"])))


@dataclass(frozen=True)
class Sighting:
    """A rate, with the one row or the two legs that it comes from."""

    point: Point
    legs: list[Row]


class History:
    """A history holds some of one provider's rates, and finds those that are nearest to a time."""

    def __init__(self, dataset: Dataset, provider_id: str, rows: pl.DataFrame) -> None:
        """`rows` has the dataset's series key, its values and its times. Any other column comes back in the legs."""
        self.dataset = dataset
        self.provider_id = provider_id
        self.rows = rows

    def around(self, series: Series, at: datetime) -> list[Sighting]:
        """Find the series' last rate up to a time and its first one after it, by whichever route is nearest."""
        found = list(self._pair_around(series, at) if self.dataset.kind == "spot" else self._around(series, at))
        before = [each for each in found if each.point.at <= at]
        after = [each for each in found if each.point.at > at]
        sides = (side for side in (before, after) if side)
        return [min(side, key=lambda each: (abs(each.point.at - at), len(each.legs))) for side in sides]

    def nearest(self, series: Series, at: datetime) -> Sighting | None:
        return min(self.around(series, at), key=lambda each: abs(each.point.at - at), default=None)

    def _around(self, series: Series, at: datetime) -> Iterator[Sighting]:
        if positions := self._positions.get(series):
            after = bisect_right(self._times, round(at.timestamp() * 10**6), positions.start, positions.stop)
            for row in (self._sorted.row(each, named=True) for each in (after - 1, after) if each in positions):
                yield Sighting(point_of(self.dataset, row, self.provider_id), [row])

    def _pair_around(self, pair: Series, at: datetime) -> Iterator[Sighting]:
        base, quote = pair
        yield from self._either_way(base, quote, at)
        for common in sorted(self._quoted_with[base] & self._quoted_with[quote]):
            # Either leg may be the one that is published less often.
            firsts, seconds = (base, common), (common, quote)
            for one_leg, other_leg in ((firsts, seconds), (seconds, firsts)):
                for one in self._either_way(*one_leg, at):
                    for other in self._either_way(*other_leg, one.point.at):
                        if abs(one.point.at - other.point.at) <= ONE_FIXING:
                            cross = min(one.point, other.point)._replace(value=one.point.value * other.point.value)
                            yield Sighting(cross, one.legs + other.legs)

    def _either_way(self, base: str, quote: str, at: datetime) -> Iterator[Sighting]:
        yield from self._around((base, quote), at)
        for each in self._around((quote, base), at):
            yield Sighting(each.point._replace(value=1 / each.point.value), each.legs)

    @cached_property
    def _sorted(self) -> pl.DataFrame:
        return self.rows.sort(*self.dataset.series_key, "valid_at", maintain_order=True)

    @cached_property
    def _times(self) -> list[int]:
        return self._sorted["valid_at"].dt.epoch("us").to_list()

    @cached_property
    def _positions(self) -> dict[Series, range]:
        spans = self._sorted.with_row_index("position").group_by(self.dataset.series_key)
        rows = spans.agg(pl.min("position"), pl.len()).rows()
        return {tuple(series): range(start, start + count) for *series, start, count in rows}

    @cached_property
    def _quoted_with(self) -> dict[str, set[str]]:
        others: dict[str, set[str]] = defaultdict(set)
        for base, quote in self._positions:
            others[base].add(quote)
            others[quote].add(base)
        return others


def by_provider(dataset: Dataset, rows: pl.DataFrame) -> dict[str, History]:
    parts = rows.partition_by("provider_id", as_dict=True)
    return {str(provider_id): History(dataset, str(provider_id), part) for (provider_id,), part in parts.items()}


@dataclass(frozen=True)
class Screen:
    """A screen holds one provider's rows of one dataset, and all that the rules need to judge them."""

    dataset: Dataset
    provider_id: str
    rows: pl.DataFrame
    """The rows to judge, numbered in `row`. A correction has the value that it would replace in `replaces`."""
    accepted: Mapping[str, History]
    """Each provider's stored rates around those rows."""
    unreleased: pl.DataFrame
    """Held rows, oldest first, each with its hold's `status`, `cause` and `provider_id`."""
    order: Order
    tolerances: Tolerances
    now: datetime
    spots: Mapping[str, History] = field(default_factory=dict)
    """For forwards: each provider's spot rates."""
    is_intraday: bool = False
    is_typed: bool = False
    """The rows are from a table that a person has made, in which a spike is more likely a slip than a market."""
    is_fetched: bool = False
    read_past: Callable[[datetime], pl.DataFrame] | None = None
    """This reads the last stored rates of each series before a time, which show how it usually moves."""

    def is_history(self, at: datetime) -> bool:
        return self.now - at > RECENT

    def limit(self, series: Series) -> Limit | None:
        """Find a series' limit. Forward points are measured as interest, which takes the spot rate and the pip."""
        limit = self.tolerances.limit(self.dataset, series, self.provider_id)
        if not limit or self.dataset.kind != "forward":
            return limit
        points_per_cent = self._points_per_cent.get(series)
        return replace(limit, points_per_cent=points_per_cent) if points_per_cent else None

    def own_rates(self, series: Series, at: datetime) -> list[Sighting]:
        history = self.accepted.get(self.provider_id)
        return history.around(series, at) if history else []

    def other_histories(self, series: Series) -> Iterator[History]:
        """Give the rates of the other providers that may be served. Indices have bases of their own, so have none."""
        for provider_id, history in self.accepted.items() if self.dataset.period != "quarter" else ():
            if provider_id != self.provider_id and self.order.allows(self.dataset.name, series, provider_id):
                yield history

    def other_rates(self, series: Series, at: datetime) -> list[Sighting]:
        return [sighting for history in self.other_histories(series) for sighting in history.around(series, at)]

    def spot(self, pair: Series, at: datetime) -> Point | None:
        """Find the spot rate that is nearest to a time, among the providers that may be served and this one."""
        found = [
            sighting.point
            for provider_id, history in self.spots.items()
            if provider_id == self.provider_id or self.order.allows("fx_spot", pair, provider_id)
            for sighting in history.around(pair, at)
        ]
        return min(found, key=lambda point: abs(point.at - at), default=None)

    @cached_property
    def in_file(self) -> History:
        return History(self.dataset, self.provider_id, self.rows)

    @cached_property
    def own_stored(self) -> pl.DataFrame:
        """Give the provider's stored rates around the rows, less those that the rows would replace."""
        history = self.accepted.get(self.provider_id)
        return (
            history.rows.join(self.rows, on=self.dataset.key, how="anti") if history else self.rows.clear().drop("row")
        )

    @cached_property
    def own_held(self) -> pl.DataFrame:
        """Give the provider's held rows, less those that only wait for approval."""
        return self.unreleased.filter(pl.col("cause") != Cause.UNAPPROVED, provider_id=self.provider_id)

    @cached_property
    def own_doubted(self) -> pl.DataFrame:
        """Give the provider's rows that are held or were dismissed for a doubt about their values."""
        return self.own_held.filter(pl.col("status") != "superseded", pl.col("cause") != Cause.THINNER)

    @cached_property
    def doubted(self) -> dict[Series, list[Point]]:
        """Give the suspects among those rows that stop a limit from widening, by series. A surprise was within it."""
        rows, found = (
            self.own_doubted.filter("is_suspect", pl.col("cause") != Cause.SURPRISE),
            dict[Series, list[Point]](),
        )
        for *series, at, value in rows.select(*self.dataset.series_key, "valid_at", self.dataset.values[0]).rows():
            found.setdefault(tuple(series), []).append(Point(at, value))
        return found

    @cached_property
    def _points_per_cent(self) -> dict[Series, Decimal]:
        newest = self.rows.drop_nulls("pip_size").sort("valid_at").unique(self.dataset.series, keep="last")
        found: dict[Series, Decimal] = {}
        for row in newest.iter_rows(named=True):
            pair, pip = (row["base_currency"], row["quote_currency"]), row["pip_size"]
            spot, usual = self.spot(pair, row["valid_at"]), usual_range(pair)
            guess = (usual.low * usual.high).sqrt() if usual else row["outright_rate"] or pip * _PIPS_IN_AN_UNKNOWN_SPOT
            found[*pair, row["tenor"]] = (spot.value if spot else guess) / pip * years(row["tenor"]) / 100
        return found


def years(tenor: str) -> Decimal:
    """Give a forward's length in years. One under a month counts as a month, since weekends swing its points."""
    return Decimal(tenor_months(tenor) if tenor[-1] in "MY" else 1) / 12
