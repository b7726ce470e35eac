"""Changes the provider order, after working out what that would do to the rates that are served."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sized
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from typing import Literal

import polars as pl

from brp.changes.approvals import ChangeContext, Signature
from brp.changes.holds import read_histories, read_offers
from brp.checks.effects import has_jumped
from brp.checks.judging import A_YEAR
from brp.checks.limits import Policy, limit_for
from brp.checks.screen import Screen, Series
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, counted
from brp.core.validation import provider_name
from brp.core.vocabulary import Pair
from brp.datasets.catalogue import DATASETS, FX_SPOT, series_name
from brp.datasets.dataset import Dataset, Limit, Point, figure
from brp.rates.curves import choose_dated
from brp.rates.order import EVERY, Offer, Scope, choose_fx
from brp.rates.snapshots import has_loads, orders_of_all_data, read_order, read_snapshots
from brp.warehouse.session import Session, Warehouse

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
            offers = [f"{figure(each.rate.mid_rate)} from {each.provider_id}" for each in (was, now) if each]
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
        return f"{figure(row[value])} from {row['provider_id']} for {row['rate_date']}"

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


def preview(session: Session, change: OrderChange, policy: Policy, now: datetime) -> list[Shift]:
    """List every served series that the change would add, move or withdraw."""
    old = read_order(session)
    new, shifts = old.with_list(change.scope, change.providers), list[Shift]()
    for dataset in (each for each in DATASETS.values() if change.scope.dataset in (EVERY, each.name)):
        if dataset is FX_SPOT:
            snapshots = read_snapshots(session)
            before, after = choose_fx(snapshots, old), choose_fx(snapshots, new)
            shifts += fx_shifts(before, after, lambda pair: limit_for(FX_SPOT, pair, policy.limits))
        elif (offers := read_offers(session, dataset)).height:
            spots = read_histories(session, FX_SPOT, offers) if dataset.kind == "forward" else {}
            screen = Screen(dataset, "", offers, {}, offers.clear(), new, policy, now, spots)
            shifts += dated_shifts(
                dataset, choose_dated(dataset, offers, old), choose_dated(dataset, offers, new), screen.limit
            )
    return shifts


def require_consent(change: OrderChange, shifts: list[Shift]) -> None:
    """Refuse a change that would do more to the served rates than its author has accepted."""
    jumps = [shift for shift in shifts if shift.kind == "jumps"]
    if jumps and not change.allows_jumps:
        cause = (
            f"it would move {counted(len(jumps), 'rate')} past the limit, such as {jumps[0].series} {jumps[0].detail}"
        )
        raise PlatformError(Code.ORDER_JUMPS, f"the order is unchanged, since {cause}")
    if not change.is_confirmed and any(shift.kind != "added" for shift in shifts):
        raise PlatformError(Code.ORDER_UNCONFIRMED, "the order is unchanged, since served rates would change")


def apply(session: Session, change: OrderChange, policy: Policy, signed: Signature) -> list[Shift]:
    """Judge the change against what is served at this moment, and store it."""
    shifts = preview(session, change, policy, signed.at)
    require_consent(change, shifts)
    record_order(session, change.scope, change.providers, signed)
    return shifts


def adopt_if_new(session: Session, context: ChangeContext) -> None:
    """Store the setting as the order, if nobody has set an order or loaded anything."""
    is_unset = context.first_order and read_order(session).lists.get(Scope(), (EVERY,)) == (EVERY,)
    if is_unset and not (orders_of_all_data(session) or has_loads(session)):
        signed = Signature(context.signed.by, "BRP_PROVIDER_ORDER", context.signed.at)
        record_order(session, Scope(), context.first_order, signed)


def adopt_or_check(warehouse: Warehouse, context: ChangeContext) -> None:
    """Refuse a setting that was never the order. One that `brp order set` has since replaced is only out of date."""
    if not context.first_order:
        return
    with warehouse.reading() as session:
        stored = orders_of_all_data(session)
        is_new = not (stored or has_loads(session))
    if is_new:
        with warehouse.writing() as session:
            adopt_if_new(session, context)
    elif context.first_order not in stored:
        in_force = ", ".join(stored[0]) if stored and stored[0] != (EVERY,) else "all providers, equally"
        cause = f"BRP_PROVIDER_ORDER is {', '.join(context.first_order)}, but the stored order is {in_force}"
        raise PlatformError(Code.ORDER_DIFFERS, f"{cause}, and that is served")


def record_order(session: Session, scope: Scope, providers: tuple[str, ...], signed: Signature) -> None:
    """Store a list of providers, best first. An empty list clears the scope."""
    change = {"order_seq": session.next("order_changes", "order_seq"), "dataset": scope.dataset, "series": scope.series}
    change |= {"set_by": signed.by, "reason": signed.reason, "written_at": signed.at}
    ranks = enumerate(providers or [None], 1)
    session.append("order_changes", [change | {"provider_id": name, "provider_rank": rank} for rank, name in ranks])
