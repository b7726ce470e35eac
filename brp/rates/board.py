"""Makes the board: the one set of FX rates that payments is given, in which every pair agrees with the others.

The candidates are taken best first, and each currency keeps one value, as Kruskal's algorithm keeps components. A
candidate that joins two groups of currencies sets their values. One that closes a loop is served only if no round trip
through it gains too much. Otherwise the rate that the better ones imply is served in its place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from math import log
from operator import itemgetter

from brp.core.vocabulary import HOME_CURRENCIES, Pair
from brp.rates.crosses import SMALLEST_TO_CONTINUE, SMALLEST_TO_START, TOO_LARGE, Quote, Rate, eight_places, exact_mid
from brp.rates.order import Order

OVERRIDE = "override"
Snapshots = Mapping[str, Sequence[Rate]]
"""This gives each provider's newest rates, published and derived."""
USUAL_LEAD = timedelta(minutes=20)
"""A provider is late this long before its rate goes stale. For a five-minute feed, it has then missed two quotes."""
_MOST_GAIN = log(1.0049)
"""No round trip through two or three rates may gain more than this, which leaves room for rounding under 0.5%."""
_BY_TURNOVER = "USD EUR JPY GBP CNY CNH AUD CAD CHF HKD SGD SEK KRW NOK NZD INR MXN TWD ZAR BRL DKK PLN THB".split()  # noqa: SIM905
"""These are the most widely traded currencies, in order. An override moves the less widely traded one of its pair."""
EVER, NEVER = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class ManualRate:
    """A manual rate is an approved override, in quote units for one base unit."""

    override_id: str
    base_currency: str
    quote_currency: str
    mid_rate: Decimal
    bid_rate: Decimal | None
    ask_rate: Decimal | None
    approved_at: datetime
    expires_at: datetime

    @property
    def pair(self) -> Pair:
        return self.base_currency, self.quote_currency


@dataclass(frozen=True)
class Offers:
    """This is everything that a board is made from."""

    snapshots: Snapshots
    order: Order
    leads: Mapping[str, timedelta] = field(default_factory=dict)
    """This says how long before its rate goes stale each provider is late, where that is not the usual."""
    held_at: Mapping[tuple[str, Pair], Sequence[datetime]] = field(default_factory=dict)
    """This gives the times of each provider's quotes of a pair that were held, in order."""
    overrides: Sequence[ManualRate] = ()
    """The newest comes first."""
    suspended: Collection[str] = ()
    """These are currencies, and pairs with their two codes in alphabetical order."""


@dataclass(frozen=True)
class BoardRate:
    """This is a rate of the board, or a step on the way to one. Its figures are exact until they are served."""

    pair: Pair
    mid: Fraction
    bid: Fraction | None
    ask: Fraction | None
    valid_at: datetime
    stale_after: datetime
    provider_id: str
    """Of several providers' legs, this is the provider that the board trusts least, unless one leg is an override."""
    load_seq: int | None = None
    legs: tuple[Quote, ...] = ()
    override: ManualRate | None = None
    has_own_order: bool = field(default=False, compare=False)
    """The provider order has a list for this very pair, so no provider outside that list may take over."""
    in_place_of: str | None = None
    """This better-ranked provider has the pair too, and has given way."""
    place: int = field(default=0, compare=False)
    """This is the place of its worst leg among the candidates, best first."""
    behind_from: datetime = field(default=NEVER, compare=False)
    """From this time on, a provider of one of its legs is late, frozen or held."""

    @property
    def mid_rate(self) -> Decimal:
        return eight_places(self.mid)

    @property
    def is_derived(self) -> bool:
        return [leg.pair for leg in self.legs] + ([self.override.pair] if self.override else []) != [self.pair]

    def inverted(self) -> BoardRate:
        """Give the other direction. The bid and the ask swap."""
        bid, ask = (side and 1 / side for side in (self.ask, self.bid))
        return replace(
            self, pair=(self.pair[1], self.pair[0]), mid=1 / self.mid, bid=bid, ask=ask, legs=self.legs[::-1]
        )

    def then(self, other: BoardRate) -> BoardRate:
        """Give the cross of this rate and one that starts from its quote currency."""
        named = max(self, other, key=lambda each: (bool(each.override), each.place))
        own_loads = (each.load_seq for each in (self, other) if each.provider_id == named.provider_id)
        return BoardRate(
            pair=(self.pair[0], other.pair[1]),
            mid=self.mid * other.mid,
            bid=self.bid and other.bid and self.bid * other.bid,
            ask=self.ask and other.ask and self.ask * other.ask,
            valid_at=min(self.valid_at, other.valid_at),
            stale_after=min(self.stale_after, other.stale_after),
            provider_id=named.provider_id,
            load_seq=max(filter(None, own_loads), default=None),
            legs=self.legs + other.legs,
            override=named.override,
            place=max(self.place, other.place),
            behind_from=min(self.behind_from, other.behind_from),
        )

    def with_spread_of(self, other: BoardRate | None) -> BoardRate:
        """Put the bid and the ask as far from the mid, in proportion, as those of another rate that has them."""
        if not (other and (other.bid or other.ask)):
            return self
        bid, ask = (side and side * self.mid / other.mid for side in (other.bid, other.ask))
        return replace(self, bid=bid, ask=ask)


Board = dict[Pair, BoardRate]


def make_board(offers: Offers, now: datetime, wanted: Pair | None = None) -> Board:
    """Make the board for a moment: every offered pair, and NZD and AUD against every other currency, both ways.

    A `wanted` pair is added to it, however small its rate is.
    """
    return _board(offers, _candidates(offers), now, wanted)


def boards_from(offers: Offers, now: datetime) -> list[tuple[datetime, Board]]:
    """Make the board for now, and for each later moment at which time alone changes it. Each comes with its start."""
    candidates = _candidates(offers)
    moments = {each.expires_at for each in offers.overrides}
    if len(offers.snapshots) > 1 or offers.overrides or len({each.behind_from for each in candidates}) > 1:
        moments |= {each.behind_from for each in candidates}
    moments |= {each.stale_after + timedelta(microseconds=1) for each in candidates if each.has_own_order}
    if offers.overrides:
        moments |= {_whole_minute(each.stale_after) for each in candidates}
    boards = [(EVER, _board(offers, candidates, now))]
    for moment in sorted(each for each in moments if each > now):
        if (board := _board(offers, candidates, moment)) != boards[-1][1]:
            boards.append((moment, board))
    return boards


def suspension_name(*currencies: str) -> str:
    """Name a currency or a pair as a suspension does. A pair and its inverse share a name."""
    return "/".join(sorted(currencies))


def suspensions_of(pair: Sequence[str], suspended: Collection[str]) -> set[str]:
    """Give the suspensions that take a pair off the board."""
    return {*pair, suspension_name(*pair)}.intersection(suspended)


def _candidates(offers: Offers) -> list[BoardRate]:
    """List the rates of the providers in the order, best first if none of them were behind.

    Among a provider's equal rates, the most widely traded pair comes first, so that a disagreement about a minor
    currency never moves a major one.
    """
    ranked = []
    for provider_id, rates in offers.snapshots.items():
        for rate in rates:
            if rank := offers.order.rank("fx_spot", rate.pair, provider_id):
                candidate = _candidate(offers, provider_id, rate)
                trust = (not candidate.has_own_order, not rate.is_of_one_fixing, rank)
                among_equals = (_latest_first(rate.valid_at), rate.is_derived, provider_id)
                turnover = sorted(map(_by_turnover, rate.pair), reverse=True)
                ranked.append(((trust, among_equals, turnover, -rate.load_seq, -rate.mid_rate), candidate))
    return [candidate for _, candidate in sorted(ranked, key=itemgetter(0))]


def _candidate(offers: Offers, provider_id: str, rate: Rate) -> BoardRate:
    """Describe a provider's rate. It is behind once its next quote is held, and stale once its next two are."""
    stale_after = rate.stale_after
    behind_from = _whole_minute(stale_after - offers.leads.get(provider_id, USUAL_LEAD))
    for leg in rate.legs:
        held = [at for at in offers.held_at.get((provider_id, leg.pair), ()) if at > leg.valid_at]
        if held:
            behind_from = EVER
        stale_after = min([stale_after, *(at - timedelta(seconds=1) for at in held[1:2])])
    bid, ask = (Fraction(side) if side else None for side in (rate.bid_rate, rate.ask_rate))
    mid = exact_mid(rate.base_currency, rate.legs)
    return BoardRate(
        rate.pair,
        mid,
        bid,
        ask,
        rate.valid_at,
        stale_after,
        provider_id,
        rate.load_seq,
        rate.legs,
        has_own_order=offers.order.names_series("fx_spot", rate.pair),
        behind_from=behind_from,
    )


def _whole_minute(moment: datetime) -> datetime:
    """Round a moment down, so that a feed whose quotes are seconds apart does not make a board for each."""
    return moment.replace(second=0, microsecond=0)


def _latest_first(moment: datetime) -> timedelta:
    return NEVER - moment


def _board(offers: Offers, candidates: list[BoardRate], now: datetime, wanted: Pair | None = None) -> Board:
    ordered = _in_order_at(candidates, now)
    best = {each.pair: each for each in reversed(ordered)}
    manual = [_manual(each, best) for each in offers.overrides if each.expires_at > now]
    values = _Values(manual, ordered, now)
    board = _served_as_offered([each for each in ordered if best[each.pair] is each], values, offers.order, now)

    overridden = {pair for each in manual for pair in (each.pair, each.pair[::-1])}
    asked_for = {*best, *overridden}
    from_home = {(home, other) for home in HOME_CURRENCIES for other in values.currencies - {home}}
    of_home = from_home | {(other, home) for home, other in from_home}
    for pair in {*asked_for, *of_home, *filter(None, [wanted])} - board.keys():
        implied = values.implied(pair)
        if implied and (pair in best or implied.override or _may_be_added(implied, offers.order)):
            smallest = SMALLEST_TO_CONTINUE if pair in asked_for else SMALLEST_TO_START
            if pair == wanted or not implied.is_derived or smallest <= implied.mid_rate < TOO_LARGE // 2:
                has_manual_spread = pair in overridden or (
                    implied.bid and implied.override and implied.override.bid_rate
                )
                board[pair] = implied if has_manual_spread else implied.with_spread_of(best.get(pair))

    rates = _with_stand_ins(board, candidates, offers.order, now)
    return {pair: rate for pair, rate in rates if not suspensions_of(pair, offers.suspended)}


def _in_order_at(candidates: list[BoardRate], now: datetime) -> list[BoardRate]:
    """Move the candidates that give way to the end, where the one that stays fresh for longest comes first."""
    keeping_up = {each.pair for each in candidates if each.behind_from > now}
    ahead, behind = list[BoardRate](), list[BoardRate]()
    for each in candidates:
        has_no_stand_in = each.has_own_order and each.pair not in keeping_up and each.stale_after >= now
        (ahead if each.behind_from > now or has_no_stand_in else behind).append(each)
    behind.sort(key=lambda each: _latest_first(each.stale_after))
    return [replace(each, place=place) for place, each in enumerate(ahead + behind, 1)]


def _served_as_offered(best: list[BoardRate], values: _Values, order: Order, now: datetime) -> Board:
    """Pick the candidates that agree with the rates before them. A stale one stays if no fresh one may replace it."""
    trips, board = _RoundTrips(), Board()
    for candidate in best:
        implied, is_overridden = values.implied(candidate.pair), bool(values.moved & set(candidate.pair))
        assert implied
        is_allowed = is_overridden or order.allows("fx_spot", implied.pair, implied.provider_id)
        stays_stale = candidate.stale_after < now and not (implied.stale_after >= now and is_allowed)
        is_current = not is_overridden and _is_as_current(candidate, implied, now)
        if stays_stale or (is_current and trips.admit(candidate.pair, log(candidate.mid / implied.mid))):
            board[candidate.pair] = candidate
    return board


def _manual(override: ManualRate, best: Board) -> BoardRate:
    """Describe an override. Unless it has a bid and an ask of its own, it keeps the market's spread."""
    bid, ask = (Fraction(side) if side else None for side in (override.bid_rate, override.ask_rate))
    rate = BoardRate(
        override.pair,
        Fraction(override.mid_rate),
        bid,
        ask,
        override.approved_at,
        override.expires_at,
        OVERRIDE,
        override=override,
    )
    inverse = best.get((override.quote_currency, override.base_currency))
    return rate if bid else rate.with_spread_of(best.get(override.pair) or (inverse and inverse.inverted()))


def _is_as_current(candidate: BoardRate, implied: BoardRate, now: datetime) -> bool:
    """Say whether a candidate is keeping up, or is at least no further behind than the rate that others imply."""
    return candidate.behind_from > now or (implied.behind_from <= now and candidate.stale_after >= implied.stale_after)


def _may_be_added(implied: BoardRate, order: Order) -> bool:
    """Say whether to serve a pair that nobody offers. The order must allow it, and its legs must be of one time."""
    is_of_one_time = max(leg.valid_at for leg in implied.legs) <= min(leg.stale_after for leg in implied.legs)
    return is_of_one_time and order.allows("fx_spot", implied.pair, implied.provider_id)


def _with_stand_ins(
    board: Board, candidates: list[BoardRate], order: Order, now: datetime
) -> Iterator[tuple[Pair, BoardRate]]:
    """Note on each rate the better-ranked provider, if any, that has given way to it."""
    first = {each.pair: each for each in reversed(candidates)}
    for pair, rate in sorted(board.items()):
        usual = first.get(pair)
        if usual and usual.behind_from <= now and not rate.override and usual.provider_id != rate.provider_id:
            ranks = [order.rank("fx_spot", pair, each.provider_id) for each in (usual, rate)]
            rate = replace(rate, in_place_of=usual.provider_id) if ranks[0] != ranks[1] else rate
        yield pair, rate


class _Values:
    """This keeps the rates that join currencies into groups, and gives any pair within a group by the one path.

    Of the currencies that overrides link, all but the most widely traded are `moved`, and cut loose from the market.
    The market's quotes of such a currency stay, under its code in lower case, since they may be all that links some
    third currency to the rest.
    """

    def __init__(self, manual: list[BoardRate], ordered: list[BoardRate], now: datetime) -> None:
        self._group: dict[str, str] = {}
        self._links: dict[str, list[tuple[str, BoardRate | None]]] = defaultdict(list)
        self._paths: dict[str, dict[str, BoardRate | None]] = {}
        fresh = [each for each in ordered if _whole_minute(each.stale_after) > now]
        for rate in manual:
            self._join(*rate.pair, rate)
        anchors = {self._leader(each): each for each in sorted(self._links, key=_by_turnover, reverse=True)}
        self.moved = self._links.keys() - anchors.values()
        for rate in fresh:
            self._join(self._in_the_market(rate.pair[0]), self._in_the_market(rate.pair[1]), rate)
        for currency in sorted(self.moved):  # If no fresh quote ties the market to an override, the two are one.
            self._join(currency, self._in_the_market(currency), None)
        for rate in ordered:
            self._join(self._in_the_market(rate.pair[0]), self._in_the_market(rate.pair[1]), rate)

    @cached_property
    def currencies(self) -> set[str]:
        return {name for name in self._links if name.isupper()}

    def implied(self, pair: Pair) -> BoardRate | None:
        base, quote = pair
        if base not in self._paths and quote in self._paths:
            return (found := self._paths[quote].get(base)) and found.inverted()
        if base not in self._paths:
            self._paths[base] = self._paths_from(base)
        return self._paths[base].get(quote)

    def _in_the_market(self, currency: str) -> str:
        return currency.lower() if currency in self.moved else currency

    def _leader(self, currency: str) -> str:
        while currency in self._group:
            currency = self._group[currency]
        return currency

    def _join(self, one: str, other: str, rate: BoardRate | None) -> None:
        """Keep a rate if it joins two groups. With no rate, the two names are one currency."""
        if (leader := self._leader(one)) != (follower := self._leader(other)):
            self._group[follower] = leader
            self._links[one].append((other, rate))
            self._links[other].append((one, rate and rate.inverted()))

    def _paths_from(self, start: str) -> dict[str, BoardRate | None]:
        paths, reached = dict[str, BoardRate | None]({start: None}), [start]
        for currency in reached:
            for other, link in self._links.get(currency, ()):
                if other not in paths:
                    so_far = paths[currency]
                    paths[other] = so_far.then(link) if so_far and link else so_far or link
                    reached.append(other)
        return paths


def _by_turnover(currency: str) -> tuple[int, str]:
    return _BY_TURNOVER.index(currency) if currency in _BY_TURNOVER else len(_BY_TURNOVER), currency


class _RoundTrips:
    """This keeps the most that a trade from one currency to another gains over the implied rate, as a logarithm.

    A rate counts in both directions, since whoever reads the board may invert it. Most rates gain nothing.
    """

    def __init__(self) -> None:
        self._gains: dict[str, dict[str, float]] = defaultdict(dict)

    def admit(self, pair: Pair, gain: float) -> bool:
        """Accept a rate unless a round trip through it, and through one or two others, would gain too much."""
        if not gain:
            return True
        (start, end), gain = pair if gain > 0 else pair[::-1], abs(gain)
        onward = self._gains[end]
        others = (self._gains.keys() | onward.keys()) - {start, end}
        ways_back = (onward.get(each, 0) + self._gains.get(each, {}).get(start, 0) for each in others)
        if gain + max([onward.get(start, 0), *ways_back]) > _MOST_GAIN:
            return False
        self._gains[start][end] = max(gain, self._gains[start].get(end, 0))
        return True
