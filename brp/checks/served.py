"""Holds the rows that would move a served cross past its limit, or take a pair, a tenor or a quarter away."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise

import polars as pl

from brp.checks.limits import setting_names
from brp.checks.screen import A_YEAR, RECENT, Cause, Doubt, Screen, Series
from brp.checks.sizes import fx_objection
from brp.checks.witnesses import AGREEMENT
from brp.core.text import counted, minute
from brp.core.vocabulary import Pair, length_in_days
from brp.datasets.catalogue import FX_SPOT, series_name
from brp.datasets.dataset import Limit, Point, figure, weekdays_between
from brp.datasets.usual_sizes import usual_range
from brp.rates.board import Board, BoardRate, Offers, Snapshots, make_board
from brp.rates.crosses import Market, Quote, Rate
from brp.rates.curves import choose_dated, chosen_together

_INCOMING_ID = -1 - pl.col("row").cast(pl.Int64)
"""A row that is not stored yet goes by an id below zero."""

_DATES_TO_DISCONTINUE = 5
"""In old history, a tenor that is absent on this many dates in a row has been discontinued."""
_Day = tuple[date, datetime, list[str], bool | None]
"""One date of a curve: the date, its fixing time, its tenors, and whether this load brings any of them."""


@dataclass
class FxServed:
    """What the FX view chooses from."""

    snapshots: Snapshots
    read_legs: Callable[[pl.DataFrame], list[Quote]]
    """Reads the provider's newest quotes as they would stand with some more rows."""
    _last: "_FxEffect | None" = None

    def doubts(self, screen: Screen, rows: pl.DataFrame, agreed: Collection[Series] = ()) -> list[Doubt]:
        """Doubt the rows that would move a served rate too far. A witness has `agreed` with some of their series."""
        return list(self._effect(screen, rows, agreed).doubts())

    def snapshot_with(self, screen: Screen, rows: pl.DataFrame, row_ids: pl.Series) -> list[Rate] | None:
        """Give the provider's rates once some rows are stored under these ids, or None if that changes nothing."""
        offers = self._effect(screen, rows, ()).offers.values()
        used = {row_id for rate in offers for row_id in rate.row_ids}
        both = rows.select(incoming=_INCOMING_ID, stored=row_ids)
        ids = dict(both.filter(pl.col("incoming").is_in(used)).rows())
        rates = [
            replace(
                rate,
                first_row_id=ids.get(rate.first_row_id, rate.first_row_id),
                second_row_id=ids.get(rate.second_row_id, rate.second_row_id),
            )
            for rate in offers
        ]
        return None if set(rates) == set(self.snapshots.get(screen.provider_id, ())) else rates

    def _effect(self, screen: Screen, rows: pl.DataFrame, agreed: Collection[Series]) -> "_FxEffect":
        """Work out the effect of some rows. The last one is kept, since the rows that pass are asked about again."""
        if not (self._last and self._last.rows is rows and self._last.agreed == agreed):
            incoming = rows.with_columns(row_id=_INCOMING_ID)
            quotes = self.read_legs(incoming.select(each.name for each in fields(Quote)))
            self._last = _FxEffect(screen, rows, self.snapshots, {quote.row_id: quote for quote in quotes}, agreed)
        return self._last


@dataclass(frozen=True)
class _FxEffect:
    screen: Screen
    rows: pl.DataFrame
    snapshots: Snapshots
    quotes: dict[int, Quote]
    """These are the provider's newest quotes by row id. The load's own have ids below zero."""
    agreed: Collection[Series]

    def doubts(self) -> Iterator[Doubt]:
        """Judge each rate that rests on a new quote, whether the board would take it or it stays in reserve.

        A rate in reserve is judged now, while there is still a load to hold.
        """
        after = self._board({**self.snapshots, self.screen.provider_id: list(self.offers.values())})
        for pair in sorted((self._before.keys() & self._earlier_offers.keys()) - after.keys()):
            legs = [quote for quote in self.quotes.values() if set(quote.pair) & set(pair)]
            yield self._doubt(
                legs or list(self.quotes.values()), Cause.THINNER, f"would end the served {'/'.join(pair)}"
            )
        for pair in sorted(self.offers.keys() | after.keys()):
            offer, chosen = self.offers.get(pair), after.get(pair)
            new: list[Rate | BoardRate] = [
                each for each in (offer, chosen) if each and any(leg.row_id < 0 for leg in each.legs)
            ]
            if not new or self._is_agreed(new[0]):
                continue
            for rate in new[:1] if new[0].legs == new[-1].legs else new:
                if limit := self._limit(rate):
                    yield from self._judge(rate, limit, is_chosen=bool(chosen and chosen.legs == rate.legs))

    def _judge(self, rate: Rate | BoardRate, limit: Limit, is_chosen: bool) -> Iterator[Doubt]:
        served, earlier = self._before.get(rate.pair), self._earlier_offers.get(rate.pair)
        would_make = f"would make {'/'.join(rate.pair)} {figure(rate.mid_rate)}"
        if not served or rate.valid_at - served.valid_at > A_YEAR:
            is_new_cross = rate.legs[1:] and not earlier and usual_range(rate.pair)
            if is_new_cross and (because := fx_objection(self.screen, rate.pair, _point(rate))):
                yield self._doubt(rate.legs, Cause.RANGE, f"{would_make}, which {because}")
            return
        is_in_reserve = rate.stale_after >= served.valid_at and (not earlier or _has_jumped(rate, earlier, limit))
        # Once a file's last rate is held, the days before it are not compared with a rate that came after them.
        is_in_time = _is_of_the_day_or_later(rate.valid_at, served) or all(map(self._is_last_in_file, rate.legs))
        steps = self._steps_allowed(rate, served, limit)
        if (is_chosen or is_in_reserve) and is_in_time and _has_jumped(rate, served, limit, steps):
            because = f"{would_make}, {limit.describe(_point(rate), _point(served), steps)}"
            if not self.screen.order.allows(FX_SPOT.name, rate.pair, self.screen.provider_id):
                because += ", if this provider were ever served"
            doubt = self._doubt(
                rate.legs, Cause.JUMP, because, served, limit.looks_like_a_slip(_point(rate), _point(served))
            )
            yield replace(doubt, accepted_value=served.mid_rate)

    def _is_last_in_file(self, leg: Quote) -> bool:
        found = self.screen.in_file.around(leg.pair, leg.valid_at)
        return not any(len(each.legs) == 1 and each.point.at > leg.valid_at for each in found)

    def _is_agreed(self, rate: Rate | BoardRate) -> bool:
        """Say whether a witness has agreed with the rate, or with one leg of a cross whose other leg is as before.

        Another provider's rate that is far from such a cross, and at least as recent, outweighs the witness.
        """
        unagreed = {leg.pair for leg in rate.legs if leg.pair not in self.agreed}
        earlier = self._earlier_offers.get(rate.pair) if rate.pair in self.offers else rate
        if len(unagreed) in (0, len(rate.legs)) or not earlier or unagreed - {leg.pair for leg in earlier.legs}:
            return not unagreed
        limit, theirs = self._limit(rate), self._others_board.get(rate.pair)
        return not (limit and theirs and theirs.valid_at >= rate.valid_at and _has_jumped(rate, theirs, limit))

    def _limit(self, rate: Rate | BoardRate) -> Limit | None:
        """Find a pair's own setting, or else the widest limit among its legs."""
        names = setting_names(FX_SPOT, rate.pair, self.screen.provider_id)
        if any("/" in name and name in self.screen.tolerances.limits for name in names):
            return self.screen.limit(rate.pair)
        limits = [self.screen.limit(leg.pair) for leg in rate.legs]
        return max(filter(None, limits), key=lambda limit: limit.size) if all(limits) else None

    def _steps_allowed(self, rate: Rate | BoardRate, served: BoardRate, limit: Limit) -> int:
        """Count the steps by which the limit widens. It does not widen while a leg stays at a doubted level."""
        until = max(leg.valid_at for leg in rate.legs if leg.row_id < 0)
        for leg in rate.legs:
            doubted = [each for each in self.screen.doubted.get(leg.pair, ()) if served.valid_at < each.at < until]
            if doubted and not limit.is_far(Point(leg.valid_at, leg.mid_rate), doubted[-1]):
                until = doubted[0].at
        return limit.steps(until, served.valid_at)

    def _doubt(
        self, legs: Sequence[Quote], cause: Cause, because: str, served: BoardRate | None = None, is_slip: bool = True
    ) -> Doubt:
        """Blame the new leg that has moved most, or each one that nothing shows to be sound.

        A leg with no past is held whole for a slip. Otherwise only its rates from the served one's day on are held.
        """
        moves = {leg: self._move(leg, served) for leg in legs if leg.row_id < 0}
        unknown = [leg for leg, move in moves.items() if move is None]
        rows = []
        for leg in unknown or sorted(moves, key=lambda leg: moves[leg] or 0)[-1:]:
            of_leg = self.rows.filter(base_currency=leg.base_currency, quote_currency=leg.quote_currency)
            if not (unknown and is_slip):
                of_leg = of_leg.filter(pl.col("valid_at") > (served.valid_at if served else leg.valid_at))
            rows += [*of_leg["row"], -1 - leg.row_id]
        return Doubt(cause, rows, because)

    def _move(self, leg: Quote, served: BoardRate | None) -> float | None:
        """Measure a leg from the stored rate nearest to the served one. With none, see if it gives any sound cross."""
        at = served.valid_at if served else leg.valid_at
        known = self.screen.own_rates(leg.pair, at) or self.screen.other_rates(leg.pair, at)
        if known := [each for each in known if len(each.legs) == 1]:
            nearest = min(known, key=lambda each: abs(each.point.at - at))
            return abs(FX_SPOT.limit.move(leg.mid_rate, nearest.point.value))
        crosses = (each for each in self.offers.values() if leg in each.legs and each.pair in self._before)
        near = FX_SPOT.limit.times(AGREEMENT)
        return 0 if any(not _has_jumped(each, self._before[each.pair], near, 1) for each in crosses) else None

    def _board(self, snapshots: Snapshots) -> Board:
        """Make the board of the providers' rates alone, which is what is served once any override ends."""
        return make_board(Offers(snapshots, self.screen.order), self.screen.now)

    @cached_property
    def _before(self) -> Board:
        return self._board(self.snapshots)

    @cached_property
    def _others_board(self) -> Board:
        return self._board({name: rates for name, rates in self.snapshots.items() if name != self.screen.provider_id})

    @cached_property
    def _earlier_offers(self) -> dict[Pair, Rate]:
        return {rate.pair: rate for rate in self.snapshots.get(self.screen.provider_id, ())}

    @cached_property
    def offers(self) -> dict[Pair, Rate]:
        """Derive the provider's snapshot as it would be after the load."""
        return {rate.pair: rate for rate in Market(self.quotes.values()).rates(being_served=self._earlier_offers)}


def _has_jumped(new: Rate | BoardRate, old: Rate | BoardRate, limit: Limit, steps: int | None = None) -> bool:
    """Say whether a served rate has moved past its limit. Its inverse is served too, and gets the same answer."""
    as_given = [Point(rate.valid_at, rate.mid_rate) for rate in (new, old)]
    inverses = (point._replace(value=1 / point.value) for point in as_given)
    return limit.is_far(as_given[0], as_given[1], steps) and limit.is_far(next(inverses), next(inverses), steps)


def _is_of_the_day_or_later(at: datetime, served: BoardRate) -> bool:
    return at >= served.valid_at or not weekdays_between(at, served.valid_at)


def _point(rate: Rate | BoardRate) -> Point:
    whose = f"{rate.provider_id}'s" if isinstance(rate, BoardRate) else "its"
    return Point(rate.valid_at, rate.mid_rate, f"{whose} rate of {minute(rate.valid_at)}")


@dataclass(frozen=True)
class DatedServed:
    """What a dated view chooses from."""

    offers: pl.DataFrame
    """The latest version of every provider's rates, from the date before the load's first."""
    signed_as_thinner: Collection[str]
    """The curves of which a person has released a thinner one from this provider."""

    def doubts(self, screen: Screen, rows: pl.DataFrame, agreed: Collection[Series] = ()) -> list[Doubt]:
        """Doubt the rows that would move or shrink what is served. A witness has `agreed` with some of their series."""
        effect = _DatedEffect(screen, rows, self, agreed)
        return [*effect.losses(), *effect.replacements(), *effect.thinner_curves()]


@dataclass(frozen=True)
class _DatedEffect:
    screen: Screen
    rows: pl.DataFrame
    served: DatedServed
    agreed: Collection[Series]

    def losses(self) -> Iterator[Doubt]:
        """Doubt a curve or an index that would displace another provider's fuller one."""
        dataset, group = self.screen.dataset, chosen_together(self.screen.dataset)
        lost = self._before.join(self._after, on=dataset.key, how="anti").sort("rate_date")
        for key, part in lost.group_by(group, maintain_order=True):
            if dataset.curve and self._is_signed_shape(key[:-1], key[-1]):
                continue
            what = ", ".join(part["tenor"]) if dataset.curve else counted(part.height, "quarter")
            because = f"would displace {part['provider_id'][0]}'s rates, and so remove {what}"
            yield Doubt(Cause.THINNER, self._rows_where(group, key), because)

    def replacements(self) -> Iterator[Doubt]:
        """Doubt a rate that would take the place of another provider's for the same date, and is far from it."""
        dataset, group = self.screen.dataset, chosen_together(self.screen.dataset)
        both = self._after.join(self._before, on=dataset.key, suffix="_before")
        for row in both.filter(pl.col("provider_id") != pl.col("provider_id_before")).iter_rows(named=True):
            series, value = tuple(row[name] for name in dataset.series_key), dataset.values[0]
            origin = f"{row['provider_id_before']}'s rate of {row['rate_date']}"
            new, old = Point(row["valid_at"], row[value]), Point(row["valid_at"], row[f"{value}_before"], origin)
            if series not in self.agreed and (limit := self.screen.limit(series)) and limit.is_far(new, old):
                rows = self._rows_where(group, [row[name] for name in group])
                rows = [row["row"]] if dataset.curve and row["row"] is not None else rows
                yield Doubt(Cause.JUMP, rows, f"is {limit.describe(new, old)}", old.value)

    def thinner_curves(self) -> Iterator[Doubt]:
        """Doubt the newest curves if they lack a tenor that the last whole one has, and fragments among older ones."""
        fields = self.screen.dataset.curve
        if not fields:
            return
        curves = self._after.group_by(*fields, "rate_date").agg("tenor", pl.max("valid_at"), is_new=pl.max("row") >= 0)
        for curve, dates in curves.sort("rate_date").group_by(fields, maintain_order=True):
            days = dates.select("rate_date", "valid_at", "tenor", "is_new").rows()
            thin = self._fragments(days) | self._thin_dates(days)
            for day, lacking in thin.items():
                if not self._is_signed_shape(curve, day):
                    tenors = ", ".join(sorted(lacking, key=length_in_days))
                    because = f"is of a curve that lacks {tenors}, which the one beside it has"
                    yield Doubt(Cause.THINNER, self._rows_where([*fields, "rate_date"], [*curve, day]), because)

    def _fragments(self, dates: list[_Day]) -> dict[date, list[str]]:
        """Give the new dates that have under half the tenors of the stored curve that follows within a fortnight."""
        return {
            day: [tenor for tenor in whole if tenor not in tenors]
            for (day, at, tenors, is_new), (_, next_at, whole, is_next_new) in pairwise(dates)
            if is_new and not is_next_new and next_at - at <= RECENT and 2 * len(tenors) < len(whole)
        }

    def _thin_dates(self, dates: list[_Day]) -> dict[date, list[str]]:
        """Walk through one curve's dates, and give those at the end that lack tenors, with what each lacks."""
        whole, whole_at, is_in_file, thin = list[str](), None, False, dict[date, list[str]]()
        for day, at, tenors, is_new in dates:
            lacking = [tenor for tenor in whole if tenor not in tenors]
            is_discontinued = is_in_file and len(thin) >= _DATES_TO_DISCONTINUE and self.screen.now - at > RECENT
            if is_new and lacking and whole_at and at - whole_at <= A_YEAR and not is_discontinued:
                thin[day] = lacking
            else:
                whole, whole_at, is_in_file, thin = tenors, at, bool(is_new), {}
        return thin

    def _is_signed_shape(self, curve: Series, day: date) -> bool:
        """Say whether a person has accepted this provider's thinner curve, and it has lost no tenor since."""
        dataset = self.screen.dataset
        if series_name(dataset, curve) not in self.served.signed_as_thinner:
            return False
        own = self._offers_after.filter(
            provider_id=self.screen.provider_id, **dict(zip(dataset.curve, curve, strict=True))
        )
        stored = own.filter(pl.col("rate_date") < day, pl.col("row").is_null())
        last = stored.filter(pl.col("rate_date") == pl.max("rate_date"))["tenor"]
        return bool(len(last)) and set(last) <= set(own.filter(rate_date=day)["tenor"])

    def _rows_where(self, names: Collection[str], values: Collection[object], *conditions: pl.Expr) -> list[int]:
        return self.rows.filter(*conditions, **dict(zip(names, values, strict=True)))["row"].to_list()

    @cached_property
    def _offers_after(self) -> pl.DataFrame:
        offers, key = self.served.offers, ["provider_id", *self.screen.dataset.key]
        incoming = self.rows.with_columns(provider_id=pl.lit(self.screen.provider_id)).select(*offers.columns, "row")
        return pl.concat([offers.join(incoming, on=key, how="anti"), incoming], how="diagonal_relaxed")

    @cached_property
    def _before(self) -> pl.DataFrame:
        return choose_dated(self.screen.dataset, self.served.offers, self.screen.order)

    @cached_property
    def _after(self) -> pl.DataFrame:
        return choose_dated(self.screen.dataset, self._offers_after, self.screen.order)
