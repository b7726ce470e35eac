"""What a change of the provider order, or a load, would do to the rates that are served."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sized
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

import polars as pl

from brp.domain.datasets.dataset import Dataset
from brp.domain.datasets.naming import series_name
from brp.domain.errors import UsageError
from brp.domain.fx.crosses import Pair
from brp.domain.holds.fx_effect import has_jumped
from brp.domain.holds.history import Series
from brp.domain.holds.judging import A_YEAR
from brp.domain.holds.limits import Limit, Point, shown
from brp.domain.rows import Row, counted
from brp.domain.serving.fx import Offer
from brp.domain.serving.order import EVERY, Scope
from brp.domain.validation import provider_name

LimitOf = Callable[[Series], Limit | None]


@dataclass(frozen=True)
class OrderChange:
    """A new list of providers for a scope. An empty list clears the scope."""

    scope: Scope
    providers: tuple[str, ...]
    allows_jumps: bool = False
    is_confirmed: bool = False
    """Whoever asked for it has accepted that served rates will move or be withdrawn."""

    def __str__(self) -> str:
        if not self.providers:
            return f"{self.scope} follows the wider order"
        listed = "all providers, equally" if self.providers == (EVERY,) else ", ".join(self.providers)
        return f"{self.scope} is served from {listed}"

    def to_json(self) -> str:
        return json.dumps(vars(self.scope) | {name: value for name, value in vars(self).items() if name != "scope"})

    @classmethod
    def from_json(cls, text: str) -> "OrderChange":
        fields = json.loads(text)
        scope = Scope(fields["dataset"], fields["series"])
        return cls(scope, tuple(fields["providers"]), fields["allows_jumps"], fields["is_confirmed"])


@dataclass(frozen=True)
class Shift:
    """What becomes of one served series."""

    dataset: str
    series: str
    kind: Literal["jumps", "withdrawn", "moves", "added"]
    detail: str


def read_providers(text: str, known: Collection[str]) -> tuple[str, ...]:
    """Read a list of providers as a person types it. A name that is not known is more likely a slip than a plan."""
    names = [name.strip() for name in text.replace(";", ",").split(",") if name.strip()]
    if names == [EVERY]:
        return (EVERY,)
    try:
        providers = tuple(dict.fromkeys(map(provider_name, names)))
    except ValueError as error:
        raise UsageError(str(error)) from error
    if not providers:
        raise UsageError("the list names no provider", "Give the providers, best first, or '*' to make all equal.")
    for name in providers:
        if name not in known:
            near = "".join(f" (did you mean {each}?)" for each in get_close_matches(name, known, 1))
            remedy = f"Choose from {', '.join(sorted(known))}, or load the new provider's rates first."
            raise UsageError(f"there is no provider called {name}{near}", remedy)
    return providers


def fx_shifts(before: Mapping[Pair, Offer], after: Mapping[Pair, Offer], limit_of: LimitOf) -> Iterator[Shift]:
    for pair in sorted(before.keys() | after.keys()):
        was, now = before.get(pair), after.get(pair)
        if was != now:
            offers = [f"{shown(each.rate.mid_rate)} from {each.provider_id}" for each in (was, now) if each]
            name, detail, limit = "/".join(pair), " to ".join(offers), limit_of(pair)
            if not (was and now):
                yield Shift("fx_spot", name, "withdrawn" if was else "added", detail)
            elif (
                limit and abs(now.rate.valid_at - was.rate.valid_at) <= A_YEAR and has_jumped(now.rate, was.rate, limit)
            ):
                yield Shift("fx_spot", name, "jumps", detail)
            else:
                yield Shift("fx_spot", name, "moves", detail)


def dated_shifts(dataset: Dataset, before: pl.DataFrame, after: pl.DataFrame, limit_of: LimitOf) -> Iterator[Shift]:
    before, after = before.sort("rate_date"), after.sort("rate_date")
    befores, afters = (rows.rows_by_key(dataset.series_key, named=True, include_key=True) for rows in (before, after))
    for series in sorted(befores.keys() | afters.keys()):
        # Each provider's index has a base of its own, so a change of provider is expected to move it.
        limit = None if dataset.period == "quarter" else limit_of(series)
        yield from _series_shifts(dataset, befores.get(series, []), afters.get(series, []), limit)


def _series_shifts(dataset: Dataset, before: list[Row], after: list[Row], limit: Limit | None) -> Iterator[Shift]:
    """Compare one series on each date, and compare its newest rates."""
    value, was, now = dataset.values[0], {r["rate_date"]: r for r in before}, {r["rate_date"]: r for r in after}
    name = series_name(dataset, [(before or after)[0][field] for field in dataset.series])

    def described(row: Row) -> str:
        return f"{shown(row[value])} from {row['provider_id']} for {row['rate_date']}"

    moved = [(was[day], now[day]) for day in was if day in now and described(was[day]) != described(now[day])]
    newest = [(before[-1], after[-1])] if before and after and before[-1] != after[-1] else []
    for old, new in [*newest, *reversed(moved)]:
        old_point, new_point = Point(old["valid_at"], old[value]), Point(new["valid_at"], new[value])
        if limit and abs(new_point.at - old_point.at) <= A_YEAR and limit.is_far(new_point, old_point):
            yield Shift(dataset.name, name, "jumps", f"{described(old)} to {described(new)}")
            break
    if lost := [row for day, row in was.items() if day not in now]:
        yield Shift(dataset.name, name, "withdrawn", f"{_dates(lost)}{described(lost[-1])}")
    if moved:
        detail = f"{_dates(moved)}{described(moved[-1][0])} to {described(moved[-1][1])}"
        yield Shift(dataset.name, name, "moves", detail)
    if added := [row for day, row in now.items() if day not in was]:
        yield Shift(dataset.name, name, "added", f"{_dates(added)}{described(added[-1])}")


def _dates(rows: Sized) -> str:
    """Begin the description of a change on some dates. One date needs no count."""
    return f"{counted(len(rows), 'date')}, the last " if len(rows) > 1 else ""
