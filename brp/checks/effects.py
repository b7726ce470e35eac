"""Compares the rates, crosses and curves that would be served after a load with those that are served now."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

import polars as pl

from brp.checks.judging import A_YEAR, RECENT
from brp.checks.limits import CURRENT_FOR, fx_objection, setting_names
from brp.checks.screen import Cause, Doubt, Screen, Series
from brp.core.text import counted
from brp.core.vocabulary import Pair
from brp.datasets.catalogue import FX_SPOT, series_name
from brp.datasets.dataset import Limit, Point, figure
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


def has_jumped(new: Rate | BoardRate, old: Rate | BoardRate, limit: Limit, steps: int | None = None) -> bool:
    """Say whether a served rate has moved past its limit. Its inverse is served too, and gets the same answer."""
    inverses = (Point(rate.valid_at, 1 / rate.mid_rate) for rate in (new, old))
    return limit.is_far(_point(new), _point(old), steps) and limit.is_far(next(inverses), next(inverses), steps)


@dataclass(frozen=True)
class _FxEffect:
    screen: Screen
    rows: pl.DataFrame
    snapshots: Snapshots
    quotes: dict[int, Quote]
    """The provider's newest quotes by row id. The load's own have ids below zero."""
    agreed: Collection[Series]

    def doubts(self) -> Iterator[Doubt]:
        provider_id = self.screen.provider_id
        before = self._board(self.snapshots)
        after = self._board({**self.snapshots, provider_id: list(self.offers.values())})
        for pair in sorted((before.keys() & self._earlier_offers.keys()) - after.keys()):
            yield self._doubt(pair, Cause.THINNER, f"would end the served {'/'.join(pair)}")
        for pair, offer in self.offers.items():
            served, chosen = before.get(pair), after.get(pair)
            if not self._is_agreed(offer):
                yield from self._judge(offer, served, chosen)
        for pair in sorted((before.keys() & after.keys()) - self.offers.keys()):
            yield from self._judge_implied(before[pair], after[pair])

    def _judge_implied(self, served: BoardRate, chosen: BoardRate) -> Iterator[Doubt]:
        """Judge a rate that the provider does not offer, but that the board would work out from a new quote of its."""
        legs = [leg for leg in chosen.legs if leg.row_id < 0 and leg.pair not in self.agreed]
        limit = self._limit(chosen) if legs and abs(chosen.valid_at - served.valid_at) <= A_YEAR else None
        if limit and has_jumped(chosen, served, limit, limit.steps(max(leg.valid_at for leg in legs), served.valid_at)):
            move = limit.describe(_point(chosen), _point(served), "served")
            because = f"would make {'/'.join(chosen.pair)} {figure(chosen.mid_rate)}, {move}"
            yield self._doubt(chosen.pair, Cause.JUMP, because, served, legs)

    def _board(self, snapshots: Snapshots) -> Board:
        """Make the board of the providers' rates alone, which is what is served once any override ends."""
        return make_board(Offers(snapshots, self.screen.order), self.screen.now)

    def _judge(self, offer: Rate, served: BoardRate | None, chosen: BoardRate | None) -> Iterator[Doubt]:
        """Judge the provider's new rate for a pair, and whichever rate the view would then choose."""
        pair, name, limit = offer.pair, "/".join(offer.pair), self._limit(offer)
        is_new = any(row_id < 0 for row_id in offer.row_ids)
        if not limit:
            return
        if not served or offer.valid_at - served.valid_at > A_YEAR:
            is_current = self.screen.now - offer.valid_at <= CURRENT_FOR
            is_cross = is_new and offer.second_row_id is not None and pair not in self._earlier_offers
            if is_cross and (because := fx_objection(pair, offer.mid_rate, is_current, self.screen.tolerances.ranges)):
                yield self._doubt(pair, Cause.RANGE, f"would make {name} {figure(offer.mid_rate)}, which {because}")
            return
        # A rate that is only in reserve is judged now, while there is still a load to hold.
        earlier = self._earlier_offers.get(pair)
        is_reserve = (
            is_new and offer.stale_after >= served.valid_at and (not earlier or has_jumped(offer, earlier, limit))
        )
        judged: list[Rate | BoardRate | None] = [chosen if chosen != served else None, offer if is_reserve else None]
        for rate in filter(None, judged):
            if has_jumped(rate, served, limit, self._steps_allowed(offer, rate, served, limit)):
                move = limit.describe(_point(rate), _point(served), "served")
                move += "" if self._may_be_served(pair) else ", if this provider were ever served"
                yield self._doubt(pair, Cause.JUMP, f"would make {name} {figure(rate.mid_rate)}, {move}", served)
                return
        if is_new and earlier and (side := _side_that_jumped(offer, earlier, limit)):
            yield self._doubt(pair, Cause.INCONSISTENT, f"would move the {side} of {name} far from its mid", served)

    def _may_be_served(self, pair: Pair) -> bool:
        return self.screen.order.allows(FX_SPOT.name, pair, self.screen.provider_id)

    def _is_agreed(self, offer: Rate) -> bool:
        """Say whether a witness has agreed with the rate, or with one leg of a cross whose other leg is as before."""
        legs, earlier = self._legs(offer), self._earlier_offers.get(offer.pair)
        unagreed = {leg.pair for leg in legs if leg.pair not in self.agreed}
        earlier_legs = {leg.pair for leg in self._legs(earlier)} if earlier else set()
        return not unagreed or (len(unagreed) < len(legs) and unagreed <= earlier_legs and not self._is_denied(offer))

    def _is_denied(self, offer: Rate) -> bool:
        """Say whether another provider that may be served has a rate far from a new one, and at least as recent."""
        if offer == self._earlier_offers.get(offer.pair):
            return False
        limit, theirs = self._limit(offer), self._others_board.get(offer.pair)
        return bool(limit and theirs and theirs.valid_at >= offer.valid_at and has_jumped(offer, theirs, limit))

    def _limit(self, offer: Rate | BoardRate) -> Limit | None:
        """Find a pair's own setting, or else the widest limit among its legs."""
        if any(name in self.screen.tolerances.limits for name in setting_names(FX_SPOT, offer.pair)[:2]):
            return self.screen.limit(offer.pair)
        limits = [self.screen.limit(leg.pair) for leg in offer.legs]
        return max(filter(None, limits), key=lambda limit: limit.size) if all(limits) else None

    def _steps_allowed(self, offer: Rate, rate: Rate | BoardRate, served: BoardRate, limit: Limit) -> int:
        """Count the steps by which the limit widens. It does not widen while a leg stays at a doubted level."""
        until = rate.valid_at
        for leg in self._legs(offer):
            doubted = [each for each in self.screen.doubted.get(leg.pair, ()) if served.valid_at < each.at < until]
            if doubted and not limit.is_far(Point(leg.valid_at, leg.mid_rate), doubted[-1]):
                until = doubted[0].at
        return limit.steps(until, served.valid_at)

    def _doubt(
        self, pair: Pair, cause: Cause, because: str, served: BoardRate | None = None, legs: Sequence[Quote] = ()
    ) -> Doubt:
        """Blame the leg that has moved most, or every leg that has no earlier rate to show that it is sound."""
        incoming = [quote for quote in self.quotes.values() if quote.row_id < 0]
        legs = legs or [leg for leg in (self._legs(self.offers[pair]) if pair in self.offers else ()) if leg.row_id < 0]
        legs = legs or [quote for quote in incoming if set(quote.pair) & set(pair)] or incoming
        moves = {leg: self._move(leg, served) for leg in legs}
        unknown = [leg for leg, move in moves.items() if move is None]
        rows = []
        for leg in unknown or [max(legs, key=lambda leg: moves[leg] or 0)]:
            of_leg = self.rows.filter(base_currency=leg.base_currency, quote_currency=leg.quote_currency)
            is_since = pl.col("valid_at") > served.valid_at if served and not unknown else pl.lit(bool(unknown))
            rows += of_leg.filter(is_since | (pl.col("row") == -1 - leg.row_id))["row"].to_list()
        return Doubt(cause, rows, because, served.mid_rate if served and cause is Cause.JUMP else None)

    def _move(self, leg: Quote, served: BoardRate | None) -> Decimal | None:
        """Measure how far a leg is from the provider's own rate at the served one's time, or from another's."""
        at = served.valid_at if served else leg.valid_at
        known = self.screen.own_rates(leg.pair, at) or list(self.screen.other_rates(leg.pair, at))
        known = [each for each in known if len(each.legs) == 1]
        if not known:
            return None
        return abs((leg.mid_rate / min(known, key=lambda each: abs(each.point.at - at)).point.value).ln())

    def _legs(self, rate: Rate) -> list[Quote]:
        return [self.quotes[row_id] for row_id in rate.row_ids if row_id in self.quotes]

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


def _side_that_jumped(new: Rate, old: Rate, limit: Limit) -> str | None:
    """Name the bid or the ask, if its distance from the mid has grown by more than the limit."""
    for side, now, then in (("bid", new.bid_rate, old.bid_rate), ("ask", new.ask_rate, old.ask_rate)):
        if now and then and abs(now / new.mid_rate - 1) - abs(then / old.mid_rate - 1) > limit.one_step:
            return side
    return None


def _point(rate: Rate | BoardRate) -> Point:
    return Point(rate.valid_at, rate.mid_rate)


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
        return [*effect.losses(), *effect.replacements(), *effect.newest_jumps(), *effect.thinner_curves()]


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
            new, old = Point(row["valid_at"], row[value]), Point(row["valid_at"], row[f"{value}_before"])
            if series not in self.agreed and (limit := self.screen.limit(series)) and limit.is_far(new, old):
                rows = self._rows_where(group, [row[name] for name in group])
                rows = [row["row"]] if dataset.curve and row["row"] is not None else rows
                yield Doubt(Cause.JUMP, rows, f"is {limit.describe(new, old, 'served')}", old.value)

    def newest_jumps(self) -> Iterator[Doubt]:
        """Doubt the rates that would make a series' newest one far from the newest that is served now."""
        key, value = self.screen.dataset.series_key, self.screen.dataset.values[0]
        before, after = (rows.sort("rate_date").unique(key, keep="last") for rows in (self._before, self._after))
        both = after.join(before, on=key, suffix="_before").filter(pl.col("rate_date") > pl.col("rate_date_before"))
        for row in both.iter_rows(named=True):
            series = tuple(row[name] for name in key)
            new, old = Point(row["valid_at"], row[value]), Point(row["valid_at_before"], row[f"{value}_before"])
            limit = None if series in self.agreed or new.at - old.at > A_YEAR else self.screen.limit(series)
            if limit and limit.is_far(new, old):
                rows = self._rows_where(key, series, pl.col("rate_date") > row["rate_date_before"])
                yield Doubt(Cause.JUMP, rows, f"is {limit.describe(new, old, 'served')}", old.value)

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
                    because = f"is of a curve that lacks {', '.join(lacking)}, which the one beside it has"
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
