"""Works out what a change does to the rates that are served, by reading them before and after it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Literal

import polars as pl

from brp.checks.limits import Tolerances
from brp.checks.screen import A_YEAR, years
from brp.core.text import Row, counted, minute
from brp.core.vocabulary import LATEST, Pair
from brp.datasets.catalogue import DATASETS, FX_SPOT, series_name
from brp.datasets.dataset import Dataset, Point, figure
from brp.warehouse import views
from brp.warehouse.schema import query
from brp.warehouse.session import Session

Reach = Mapping[str, date]
"""A reach names the datasets that a change can affect, each with the first date that it can affect."""
_Kind = Literal["jumps", "withdrawn", "moves", "added"]
_IN_A_TALLY: dict[_Kind, str] = {
    "jumps": "past the limit",
    "withdrawn": "withdrawn",
    "moves": "moved",
    "added": "added",
}
"""These are the kinds of shift, the gravest first."""
_MOST_SHOWN = 10


@dataclass(frozen=True)
class Shift:
    """A shift is what becomes of one served series: of its current rate, or of its rates for some dates."""

    dataset: str
    series: str
    kind: _Kind
    detail: str

    def __str__(self) -> str:
        return f"{self.kind:<9}  {self.dataset} {self.series}: {self.detail}"


@dataclass(frozen=True)
class ServedRates:
    """These are one dataset's served rates: each series' current one, and those for the dates within a reach."""

    current: pl.DataFrame
    dated: pl.DataFrame


@dataclass(frozen=True)
class Effect:
    shifts: list[Shift]
    """The gravest come first, and among those the required pairs."""
    served: Mapping[str, ServedRates] = field(repr=False)
    """These rates are served afterwards."""

    @property
    def tally(self) -> str:
        counts = Counter(shift.kind for shift in self.shifts)
        return ", ".join(f"{counts[kind]:,} {words}" for kind, words in _IN_A_TALLY.items() if counts[kind]) or "none"

    @property
    def headline(self) -> str:
        """Give the effect in one line, with the figures of its gravest shift."""
        return self.tally + "".join(f", such as {shift.series} {shift.detail}" for shift in self.shifts[:1])

    def lines(self) -> list[str]:
        more = [f"  and {len(self.shifts) - _MOST_SHOWN:,} more"] if self.shifts[_MOST_SHOWN:] else []
        return [
            f"Effect on the served series: {self.tally}",
            *(f"  {each}" for each in self.shifts[:_MOST_SHOWN]),
            *more,
        ]


def served_rates(
    session: Session, reach: Reach, before: Mapping[str, ServedRates] | None = None
) -> dict[str, ServedRates]:
    """Read what is served, with whatever the session has appended.

    If no FX rate was served `before`, its dates are not read again, since every one of a first history is new.
    """
    served = {}
    for name, since in reach.items():
        dataset = DATASETS[name]
        extra = ["spot_rate", "pip_size"] if dataset.kind == "forward" else []
        columns = ", ".join(
            dict.fromkeys([*dataset.series, *dataset.values, *extra, "valid_at", "stale_after", "provider_id"])
        )
        names = {"columns": columns, "view": session.up_to_date(dataset.view)}
        if dataset is FX_SPOT:
            current = session.frame(query("changes.current_fx", **names))
            is_first = before and before[name].current.is_empty() and current.height
            by_date = query("changes.dated_fx", day_closes=views.fx_day_closes(views.FxScope(has_dates=True)), **names)
            dated = (
                before[name].dated if before and is_first else session.frame(by_date, first_day=since, last_day=LATEST)
            )
        else:
            rows = session.frame(
                query("changes.dated", curve=", ".join(dataset.curve or dataset.series), **names), since=since
            )
            current, dated = (
                rows.filter(kept).drop("is_current") for kept in ("is_current", pl.col("rate_date") >= since)
            )
        served[name] = ServedRates(current, dated)
    return served


def compare(
    before: Mapping[str, ServedRates],
    after: Mapping[str, ServedRates],
    tolerances: Tolerances,
    required: Collection[Pair],
) -> Effect:
    """List each series whose current rate differs, and each that differs for other dates than the current one's."""
    shifts: list[Shift] = []
    for name in after:
        dataset, old, new = DATASETS[name], before[name], after[name]
        current, by_date = list(dataset.series), [*dataset.series, "rate_date"]
        changed = _differences(old.current, new.current, current)
        shifts += _shifts(dataset, changed, tolerances, is_current=True)
        dated = _differences(old.dated, new.dated, by_date)
        for rows in (old.current, new.current):  # A shift of the current rate speaks for that rate's own date.
            dated = dated.join(rows.join(changed, on=current, how="semi"), on=by_date, how="anti")
        shifts += _shifts(dataset, dated, tolerances, is_current=False)
    main, kinds = ["/".join(pair) for pair in required], list(_IN_A_TALLY)
    return Effect(sorted(shifts, key=lambda each: (kinds.index(each.kind), each.series not in main)), after)


def _differences(old: pl.DataFrame, new: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Put the rows that differ side by side. The old row's columns end in `_was`."""
    same = [name for name in old.columns if name != "spot_rate"]
    gone, come = (a.join(b, on=same, how="anti", nulls_equal=True) for a, b in ((old, new), (new, old)))
    return come.join(gone, on=key, how="full", suffix="_was", coalesce=True)


def _shifts(dataset: Dataset, rows: pl.DataFrame, tolerances: Tolerances, is_current: bool) -> Iterator[Shift]:
    """Make one shift for each series and kind. Of several dates, it shows the one that moves most, or else the last."""
    value, was = dataset.values[0], f"{dataset.values[0]}_was"
    kind = pl.when(pl.col(value).is_null()).then(pl.lit("withdrawn")).when(pl.col(was).is_null()).then(pl.lit("added"))
    group, move = [*dataset.series, "kind"], (pl.col(value) - pl.col(was)).abs()
    rows = rows.with_columns(kind=kind.otherwise(pl.lit("moves"))).with_columns(dates=pl.len().over(group))
    for row in rows.sort(move, "rate_date").unique(group, keep="last").sort(group).iter_rows(named=True):
        old = {"rate_date": row["rate_date"]} | {name[:-4]: each for name, each in row.items() if name.endswith("_was")}
        series, sides = [row[name] for name in dataset.series], [side for side in (old, row) if side[value] is not None]
        detail = " to ".join(_described(dataset, side, sides, is_current) for side in sides)
        if row["kind"] == "moves":
            detail += _move(dataset, row[value], old[value])
            row["kind"] = "jumps" if _is_past_the_limit(dataset, series, row, old, tolerances) else "moves"
        dates = f"{counted(row['dates'], 'date')}, such as " if row["dates"] > 1 else ""
        yield Shift(dataset.name, series_name(dataset, series), row["kind"], dates + detail)


def _described(dataset: Dataset, rate: Row, sides: list[Row], is_current: bool) -> str:
    """Give a rate with its provider, and with whatever else tells it from the rate on the other side of the change."""

    def differs(*names: str) -> bool:
        return any(len({side[name] for side in sides}) > 1 for name in names)

    text = f"{figure(rate[dataset.values[0]])} from {rate['provider_id']}"
    if dataset is not FX_SPOT or not is_current:
        text += f" for {rate['rate_date']}"
    others = [name for name in dataset.values[1:] if differs(name) and rate[name] is not None]
    if others and (dataset.kind == "spot" or not differs(dataset.values[0])):
        text += f" ({', '.join(f'{name} {figure(rate[name])}' for name in others)})"
    if len(sides) > 1 and not differs(*dataset.values, "provider_id"):
        text += f" (fresh until {minute(rate['stale_after'])})"
    return text


def _move(dataset: Dataset, new: Decimal, old: Decimal) -> str:
    if new == old or dataset.kind == "forward":
        return ""
    return f", {new / old - 1:+,.2%}" if dataset.limit.is_relative else f", {(new - old) * 100:+,.1f} basis points"


def _is_past_the_limit(dataset: Dataset, series: list[str], new: Row, old: Row, tolerances: Tolerances) -> bool:
    """Say whether a move would have been held. Each provider's index has a base of its own, so indices are exempt."""
    limit, points = (
        tolerances.limit(dataset, series, new["provider_id"]),
        [Point(r["valid_at"], r[dataset.values[0]]) for r in (new, old)],
    )
    if not limit or dataset.period == "quarter" or abs(points[0].at - points[1].at) > A_YEAR:
        return False
    if dataset.kind == "forward":
        if not (new["spot_rate"] and new["pip_size"]):
            return False
        limit = replace(limit, points_per_cent=new["spot_rate"] / new["pip_size"] * years(series[-1]) / 100)
    inverses = [Point(each.at, 1 / each.value) for each in points] if dataset is FX_SPOT else points
    return limit.is_far(points[0], points[1]) and limit.is_far(inverses[0], inverses[1])
