"""Sorts a load's new rows into accepted and held, and finds which earlier holds it settles."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

import polars as pl

from domain.datasets.dataset import Dataset
from domain.datasets.vocabulary import BILL_TENORS, CURVE_TENORS
from domain.holds.judging import Evidence, bears_out, judge
from domain.holds.limits import Limit, Point, limit_for, series_name
from domain.holds.quotes import Lookup, Series, lookup, point_of, series_of
from domain.rows import Row

_A_WEEKEND = timedelta(days=4)


@dataclass(frozen=True)
class Screen:
    """What the warehouse knows, as one load of one dataset arrives."""

    dataset: Dataset
    provider_id: str
    source_version: str
    accepted: Mapping[str, Lookup]
    """By provider."""
    order: Collection[str]
    unreleased: pl.DataFrame
    """Held rows, oldest first, with their `status`, `provider_id` and `source_version`."""
    limits: Mapping[str, Decimal | None]

    def limit(self, series: Series) -> Limit | None:
        return limit_for(self.dataset.name, series, self.limits)

    @property
    def own(self) -> pl.DataFrame:
        return self.unreleased.filter(provider_id=self.provider_id)

    @property
    def together(self) -> list[str]:
        """The columns of the rows that stand or fall as one."""
        return [*self.dataset.curve, "rate_date"] if self.dataset.curve else list(self.dataset.key)


@dataclass(frozen=True)
class Verdict:
    rows: pl.DataFrame
    """Those that were not held before, with `index`, `is_suspect` and `is_held`."""
    baselines: dict[int, Point] = field(default_factory=dict)
    """By the index of each suspect row, the accepted rate that it is far from."""
    confirmed: list[str] = field(default_factory=list)
    """Other providers' holds that this load agrees with."""


def screen_rows(screen: Screen, different: pl.DataFrame, whole_batch: pl.DataFrame, standing: pl.DataFrame) -> Verdict:
    """`different` has each row's standing value, if it is a correction, as `replaces`."""
    dataset = screen.dataset
    rows = _without_repeats(screen, different).with_row_index()
    baselines = _suspects(screen, rows, {})
    confirmed, witnesses = _confirmations(screen, whole_batch, rows.filter(pl.col("index").is_in(list(baselines))))
    if witnesses:
        baselines = _suspects(screen, rows, witnesses)
    rows = rows.with_columns(is_suspect=pl.col("index").is_in(list(baselines)))
    if not dataset.curve:
        return Verdict(rows.with_columns(is_held="is_suspect"), baselines, confirmed)
    # A curve also stays held while a suspect point of it, from an earlier file, has not been replaced.
    lingering = screen.own.filter("is_suspect").join(whole_batch, on=dataset.key, how="anti")
    lingering = lingering.join(standing, on=dataset.key, how="anti")
    blocked = pl.concat([rows.filter("is_suspect").select(screen.together), lingering.select(screen.together)]).unique()
    rows = rows.join(blocked.with_columns(is_held=True), on=screen.together, how="left", maintain_order="left")
    return Verdict(rows.with_columns(pl.col("is_held").fill_null(False)), baselines, confirmed)


def subject_of(dataset: Dataset, row: Row) -> str:
    """What a hold is on: a whole curve, or else one series."""
    return series_name(dataset.name, [row[name] for name in dataset.curve or dataset.series])


def _without_repeats(screen: Screen, rows: pl.DataFrame) -> pl.DataFrame:
    """A value that was held before raises nothing new. A curve with anything new in it is judged afresh."""
    if screen.own.is_empty():
        return rows
    same = [*screen.dataset.key, *screen.dataset.values]
    new, suspect = rows.join(screen.own, on=same, how="anti", nulls_equal=True), screen.own.filter("is_suspect")
    again = rows.join(suspect, on=same, how="semi", nulls_equal=True).join(new, on=screen.together, how="anti")
    return rows.join(again, on=screen.together, how="anti", maintain_order="left")


def _suspects(screen: Screen, rows: pl.DataFrame, witnesses: Mapping[Series, list[Point]]) -> dict[int, Point]:
    dataset, found = screen.dataset, dict[int, Point]()
    if not screen.accepted:  # A first load has nothing to be far from.
        return {}
    doubted = defaultdict(list)
    for row in screen.own.filter("is_suspect", pl.col("status") != "superseded").iter_rows(named=True):
        doubted[series_of(dataset, row)].append(point_of(dataset, row))
    for series, part in rows.sort("valid_at").group_by(dataset.series, maintain_order=True):
        if limit := screen.limit(series):
            entries = part.select("valid_at", dataset.values[0], "index", "replaces").rows()
            new = [Point(*entry) for *entry, old in entries if old is None]
            corrections = {Point(*entry): Point(entry[0], old) for *entry, old in entries if old is not None}
            evidence = _evidence(screen, series, doubted[series], witnesses.get(series, []))
            found |= {point.index: old for point, old in judge(new, corrections, evidence, limit).items()}
    return found


def _evidence(screen: Screen, series: Series, doubted: list[Point], witnesses: list[Point]) -> Evidence:
    newest = {provider: found[0] for provider, find in screen.accepted.items() if (found := find(series))}
    own = newest.pop(screen.provider_id, None)
    both_served = [p for name, p in newest.items() if not screen.order or {name, screen.provider_id} <= {*screen.order}]
    tenors = () if screen.dataset.name == "fx_spot" else dict.fromkeys([*BILL_TENORS, *CURVE_TENORS])
    neighbours = [
        found[0] for find in screen.accepted.values() for tenor in tenors if (found := find((series[0], tenor)))
    ]
    since = [point for point in doubted if not own or point.at >= own.at]
    return Evidence(own, both_served, [*newest.values(), *witnesses], since, neighbours)


def _confirmations(
    screen: Screen, batch: pl.DataFrame, suspects: pl.DataFrame
) -> tuple[list[str], dict[Series, list[Point]]]:
    """The open holds of other providers that the batch agrees with, and those of its own rates that they bear out."""
    dataset, confirmed, witnesses = screen.dataset, [], defaultdict(list)
    theirs = screen.unreleased.filter(
        "is_suspect", pl.col("provider_id") != screen.provider_id, pl.col("source_version") != screen.source_version
    )
    if theirs.is_empty():
        return [], {}
    batch = batch.join(screen.own.filter(status="dismissed"), on=[*dataset.key, dataset.values[0]], how="anti")
    suspected = set(suspects.select(*dataset.series, "valid_at").rows())
    for (hold_id,), held in theirs.group_by("hold_id", maintain_order=True):
        legs = [_agreeing(screen, batch, series, part) for series, part in held.group_by(dataset.series)]
        # Two legs that are wrong by the same factor would give the right cross.
        if all(some and sum((*series_of(dataset, r), r["valid_at"]) in suspected for r in some) < 2 for some in legs):
            confirmed.append(hold_id)
            for row in (row for some in legs for row in some):
                witnesses[series_of(dataset, row)].append(point_of(dataset, row))
    return confirmed, witnesses


def _agreeing(screen: Screen, batch: pl.DataFrame, series: Series, held: pl.DataFrame) -> list[Row]:
    """The batch's rows that bear out a series' held rates, which must also follow on from each other."""
    dataset, limit = screen.dataset, screen.limit(series)
    points = [point_of(dataset, row) for row in held.iter_rows(named=True)]
    if not limit or any(limit.is_far(later, earlier) for earlier, later in pairwise(points)):
        return []
    distance = (pl.col("valid_at") - points[-1].at).abs()
    near = batch.filter(distance <= _A_WEEKEND).filter(distance == distance.min().over(dataset.series))
    found = lookup(dataset, near.iter_rows(named=True))(series)
    accepted = (find := screen.accepted.get(held["provider_id"][0])) and find(series)
    return found[1] if found and bears_out(found[0], points[-1], accepted[0] if accepted else points[-1], limit) else []
