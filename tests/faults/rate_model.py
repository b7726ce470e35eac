"""A model of rule 11 that shares no code with the platform, and never asks it what is held.

It knows the true rates, what each load claimed, and what people have signed for. From those alone it says which
served values are excusable.
"""

import math
from dataclasses import dataclass, field
from datetime import date

LIMITS = {"fx": 0.05, "swap": 1.0, "index": 0.2}


@dataclass
class Claim:
    """One load: its provider, its date, and what it says of each series. An FX load's crosses are included."""

    provider: str
    day: date
    values: dict
    run_id: str
    is_live: bool = True


@dataclass
class Model:
    order: list
    dollars: dict
    """The true worth of each currency."""
    claims: list = field(default_factory=list)

    def violations(self, before, after):
        """Compare what was served before and after a step that nobody signed for. Each is {series: (day, value)}."""
        for series, (then, old) in before.items():
            if series not in after:
                yield f"{series} disappeared"
            elif is_far(series, old, *after[series], then) and not self.is_agreed(series, *after[series]):
                yield f"{series} went from {old} on {then} to {after[series][1]} on {after[series][0]}"

    def is_agreed(self, series, day, value):
        """Say whether two providers agree on this value, or on a move of its currency in the load that implies it."""
        claims = self.claims_of(series, day, value)
        moves = [
            (other, claim.day, rate)
            for claim in claims
            for other, rate in claim.values.items()
            if series[0] == "fx" and {*other[1:]} & {*series[1:]} and self.is_wrong(other, claim.day, rate)
        ]
        return any(len({c.provider for c in self.claims_of(*each)}) > 1 for each in [(series, day, value), *moves])

    def claims_of(self, series, day, value):
        """Find the loads, of providers that may be served, that claim about this value within a weekday."""
        series = ("swap", series[1]) if series[0] == "swap" else series
        return [
            claim
            for claim in self.claims
            if claim.is_live and claim.provider in self.order and weekdays(claim.day, day) <= 1
            if series in claim.values and not is_far(series, claim.values[series], day, value, day)
        ]

    def is_wrong(self, series, day, value):
        return is_far(series, self.dollars[series[1]] / self.dollars[series[2]], day, value, day)


def is_far(series, old, day, new, then):
    kind = series[0]
    steps = max(1, round(abs((day - then).days) / 91) if kind == "index" else weekdays(day, then))
    if kind == "swap":
        return abs(new - old) > LIMITS[kind] * math.sqrt(steps)
    return abs(math.log(new / old)) > -math.log(1 - LIMITS[kind]) * math.sqrt(steps)


def weekdays(one, other):
    first, last = sorted((one.toordinal(), other.toordinal()))
    return sum(date.fromordinal(day).weekday() < 5 for day in range(first + 1, last + 1))


def with_crosses(quotes):
    """Give every pair that some quotes imply, directly, inverted or through one common currency."""
    both = {**{(quote, base): 1 / rate for (base, quote), rate in quotes.items()}, **quotes}
    crosses = {(a, d): x * y for (a, b), x in both.items() for (c, d), y in both.items() if b == c and a != d}
    return {("fx", *pair): rate for pair, rate in (crosses | both).items()}
