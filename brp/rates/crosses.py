"""Rates derived from one provider's published ones, by inversion or through one common currency."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from math import prod

from brp.core.text import Row
from brp.core.vocabulary import HOME_CURRENCIES, Pair

ONE_FIXING = timedelta(minutes=5)
"""Two quotes that are at most this far apart belong to one fixing."""
_ONE_DAY_S_QUOTES = timedelta(hours=12)
"""A provider's own cross never has legs further apart than this, so it does not mix two days of a daily feed."""
SMALLEST_TO_START = Decimal("0.001")
"""A derived rate below this is not served, because eight places hold too few of its digits.

The other direction of the pair is served.
"""
SMALLEST_TO_CONTINUE = Decimal("0.0005")
"""A pair that is already served may fall to this, so that it does not come and go around SMALLEST_TO_START."""
TOO_LARGE = 10**10
USUAL_COMMON_CURRENCIES = {"USD": 2, "EUR": 1}


@dataclass(frozen=True)
class Quote:
    """A quote is a rate as its provider published it, in quote units for one base unit."""

    row_id: int
    load_seq: int
    base_currency: str
    quote_currency: str
    mid_rate: Decimal
    bid_rate: Decimal | None
    ask_rate: Decimal | None
    fixing_at: datetime
    valid_at: datetime
    stale_after: datetime

    @property
    def pair(self) -> Pair:
        return self.base_currency, self.quote_currency


def quote_of(row: Row) -> Quote:
    return Quote(**{each.name: row[each.name] for each in fields(Quote)})


@dataclass(frozen=True)
class Rate:
    """A rate is what is served. It names the rows of the one or two quotes behind it, and their latest load."""

    base_currency: str
    quote_currency: str
    mid_rate: Decimal
    bid_rate: Decimal | None
    ask_rate: Decimal | None
    valid_at: datetime
    stale_after: datetime
    is_derived: bool
    first_row_id: int
    second_row_id: int | None
    load_seq: int
    legs: tuple[Quote, ...] = field(compare=False, repr=False)

    @property
    def pair(self) -> Pair:
        return self.base_currency, self.quote_currency

    @property
    def is_of_one_fixing(self) -> bool:
        return abs(self.legs[0].fixing_at - self.legs[-1].fixing_at) <= ONE_FIXING

    @property
    def row_ids(self) -> list[int]:
        return [self.first_row_id] if self.second_row_id is None else [self.first_row_id, self.second_row_id]


@dataclass(frozen=True)
class _Leg:
    quote: Quote
    inverted: bool

    def sides(self) -> tuple[Fraction | None, ...]:
        """Give the exact mid, bid and ask in this leg's direction. Inverting a quote swaps its bid and its ask."""
        quote = self.quote
        if self.inverted:
            return tuple(1 / Fraction(x) if x else None for x in (quote.mid_rate, quote.ask_rate, quote.bid_rate))
        return tuple(Fraction(x) if x else None for x in (quote.mid_rate, quote.bid_rate, quote.ask_rate))


class Market:
    """A market holds one provider's quotes, and works out the newest rate that they give for any pair."""

    def __init__(self, quotes: Iterable[Quote]) -> None:
        self._published: set[Pair] = set()
        self._legs: dict[str, dict[str, list[_Leg]]] = defaultdict(lambda: defaultdict(list))
        for quote in sorted(quotes, key=lambda quote: quote.fixing_at, reverse=True):
            self._published.add((quote.base_currency, quote.quote_currency))
            self._legs[quote.base_currency][quote.quote_currency].append(_Leg(quote, inverted=False))
            self._legs[quote.quote_currency][quote.base_currency].append(_Leg(quote, inverted=True))

    def rates(self, being_served: Collection[Pair] = ()) -> list[Rate]:
        """Give a rate for every published pair, and for NZD and AUD against every other currency in both directions."""
        home = {(home, other) for home in HOME_CURRENCIES for other in self._legs if other != home}
        pairs = self._published | home | {(quote, base) for base, quote in home}
        smallest = {pair: SMALLEST_TO_CONTINUE if pair in being_served else SMALLEST_TO_START for pair in sorted(pairs)}
        return [rate for pair in smallest if (rate := self.rate(pair, smallest[pair]))]

    def rate(self, pair: Pair, smallest: Decimal = SMALLEST_TO_START) -> Rate | None:
        """Give a pair's rate by the newest route, or None if no route gives a usable one.

        Among equally new routes, a published quote comes first, then an inverted one, and then a cross.
        """
        for route in sorted(self._routes(*pair), key=_preference, reverse=True):
            rate = _rate_along(route, pair)
            if not rate.is_derived or (rate.mid_rate >= smallest and (rate.ask_rate or rate.mid_rate) < TOO_LARGE):
                return rate
        return None

    def _routes(self, base: str, quote: str) -> Iterator[tuple[_Leg, ...]]:
        for common, first_legs in self._legs.get(base, {}).items():
            if common == quote:
                yield from ((leg,) for leg in first_legs)
            elif route := _newest_together(first_legs, self._legs[common].get(quote, [])):
                yield route


def exact_mid(base: str, legs: Iterable[Quote]) -> Fraction:
    """Give the unrounded rate along a route's quotes, which start from the currency `base`."""
    mid = Fraction(1)
    for leg in legs:
        is_inverted = leg.base_currency != base
        mid *= 1 / Fraction(leg.mid_rate) if is_inverted else Fraction(leg.mid_rate)
        base = leg.base_currency if is_inverted else leg.quote_currency
    return mid


def _newest_together(firsts: list[_Leg], seconds: list[_Leg]) -> tuple[_Leg, _Leg] | None:
    """Find the newest two legs, one from each list, that are of one day and were fresh together.

    Both lists are newest first. A cross takes each leg's newest quote until one leg stops, and then stays as it was.
    """
    i = j = 0
    while i < len(firsts) and j < len(seconds):
        first, second = firsts[i].quote, seconds[j].quote
        older, newer = sorted([first.valid_at, second.valid_at])
        if newer <= min(first.stale_after, second.stale_after, older + _ONE_DAY_S_QUOTES):
            return firsts[i], seconds[j]
        i, j = (i + 1, j) if first.valid_at > second.valid_at else (i, j + 1)
    return None


def _preference(route: tuple[_Leg, ...]) -> tuple[datetime, int, bool, int, str]:
    first = route[0]
    common = first.quote.base_currency if first.inverted else first.quote.quote_currency
    oldest_fixing = min(leg.quote.fixing_at for leg in route)
    is_published = len(route) == 1 and not first.inverted
    return oldest_fixing, -len(route), is_published, USUAL_COMMON_CURRENCIES.get(common, 0), common


def rate_along(pair: Pair, quotes: Iterable[Quote]) -> Rate:
    """Give the rate along some quotes, which lead from a pair's base currency to its quote currency."""
    route, currency = [], pair[0]
    for quote in quotes:
        route.append(_Leg(quote, inverted=quote.base_currency != currency))
        currency = quote.base_currency if route[-1].inverted else quote.quote_currency
    return _rate_along(tuple(route), pair)


def _rate_along(route: tuple[_Leg, ...], pair: Pair) -> Rate:
    mid, bid, ask = (_product(side) for side in zip(*(leg.sides() for leg in route), strict=True))
    assert mid is not None
    quotes = [leg.quote for leg in route]
    return Rate(
        *pair,
        mid,
        bid,
        ask,
        valid_at=min(quote.valid_at for quote in quotes),
        stale_after=min(quote.stale_after for quote in quotes),
        is_derived=len(route) > 1 or route[0].inverted,
        first_row_id=quotes[0].row_id,
        second_row_id=quotes[1].row_id if len(quotes) > 1 else None,
        load_seq=max(quote.load_seq for quote in quotes),
        legs=tuple(quotes),
    )


def _product(factors: tuple[Fraction | None, ...]) -> Decimal | None:
    """Multiply the factors and round once, half to even, to eight places. Give None if any factor is unknown."""
    known = [factor for factor in factors if factor is not None]
    return eight_places(prod(known, start=Fraction(1))) if len(known) == len(factors) else None


def eight_places(number: Fraction) -> Decimal:
    """Round a number once, half to even, to eight places."""
    return Decimal(round(number * 10**8)).scaleb(-8)
