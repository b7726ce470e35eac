"""A seeded world of two publishers and a scheduler, and a model of the alerts that shares no code with the platform."""

import random
from dataclasses import dataclass
from datetime import date, timedelta


def dates(text):
    return {date.fromisoformat(f"2025-{day}") for day in text.split()}


NZ_HOLIDAYS = dates("01-01 01-02 02-06 04-18 04-21 04-25 06-02 06-20 10-27 12-25 12-26")
SYDNEY_HOLIDAYS = dates("01-01 01-27 04-18 04-21 04-25 06-09 08-04 10-06 12-25 12-26")


@dataclass(frozen=True)
class Day:
    date: date
    nzfma: str
    """up, down, or garbled. Once it is up again it has every earlier day's fixing too."""
    is_refixed: bool
    is_rba_up: bool
    has_spike: bool
    missed: frozenset
    """The flows that never start."""

    @property
    def in_nz(self):
        return self.date.weekday() < 5 and self.date not in NZ_HOLIDAYS

    @property
    def in_sydney(self):
        return self.date.weekday() < 5 and self.date not in SYDNEY_HOLIDAYS


def world(seed, first, last, trouble):
    """`trouble` is the chance that each kind of it starts on a day. The first day, a business day, has none."""
    chance, days, until, state = random.Random(seed), [], dict.fromkeys(["nzfma", "rba", "runs", "calm"], 0), "up"
    for n in range((last - first).days + 1):
        for kind in ("nzfma", "rba", "runs"):
            if n and n >= until[kind] and chance.random() < trouble:
                until[kind] = n + chance.randint(1, 5)
                state = chance.choice(["down", "down", "garbled"]) if kind == "nzfma" else state
        has_spike = n > until["calm"] and chance.random() < trouble
        until["calm"] = n + 14 if has_spike else until["calm"]
        missed = {
            flow
            for flow in ("bkbm_ingest", "carry_forward_monitor", "fx_writeback")
            if n < until["runs"] and chance.random() < 0.7
        }
        nzfma = state if n < until["nzfma"] else "up"
        days.append(
            Day(
                first + timedelta(days=n),
                nzfma,
                chance.random() < trouble,
                n >= until["rba"],
                has_spike,
                frozenset(missed),
            )
        )
    return days


def expected_alerts(days):
    """Each as its date and its kind."""
    return sorted([*_bkbm_alerts(days), *_fx_alerts(days)])


def _bkbm_alerts(days):
    without, said = [], None
    for day in (day for day in days if day.date.weekday() < 5):
        if day.in_nz:
            without = [] if day.nzfma == "up" and "bkbm_ingest" not in day.missed else [*without, day.date]
        state = without[-1] if len(without) >= 2 else None
        if "carry_forward_monitor" not in day.missed and state != said:
            yield day.date, "bkbm_carry_forward" if state else "bkbm_recovered"
            said = state


def _fx_alerts(days):
    """The RBA's file has its last three days. A spike is in AUD/NZD, and a rate is stale once two more are out."""
    published, seen, said, accepted, delivered = [], set(), set(), {}, {}
    for day in days:
        published += [day] * day.in_sydney
        if "fx_writeback" in day.missed:
            continue
        for each in published[-3:] if day.is_rba_up else ():
            if each.has_spike and each not in seen:
                yield day.date, "rate_held"
            seen.add(each)
            accepted |= dict.fromkeys(["USD"] if each.has_spike else ["USD", "NZD"], published.index(each))
        delivered |= {currency: n for currency, n in accepted.items() if n >= len(published) - 2}
        stale = max((n for n in delivered.values() if n < len(published) - 2), default=None)
        if stale is not None and stale not in said:
            said.add(stale)
            yield day.date, "fx_stale"
