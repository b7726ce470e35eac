"""Finds breaks: a consumer's table that differs from the warehouse, providers that disagree, and frozen feeds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import combinations

import polars as pl

from brp.checks.repeats import is_frozen, with_stillness
from brp.core.text import Row, TargetRow, as_text
from brp.core.vocabulary import PAIR, Pair
from brp.datasets.catalogue import FX_SPOT
from brp.delivery.declared import DeclaredMirror, in_scope
from brp.delivery.mirror import Key, Mirror, R
from brp.quality.scoring import Break
from brp.rates.crosses import ONE_FIXING

DIVERGENCE = 0.001
FROZEN_AFTER = timedelta(minutes=30)
_LIVE_LIFE = timedelta(hours=1)


def reconcile(
    mirror: Mirror[R],
    wanted: Mapping[Key, R],
    target_rows: Mapping[Key, TargetRow],
    tolerance: Decimal,
    now: datetime,
    ours: Collection[Key] = (),
) -> Iterator[Break]:
    """Compare a consumer's table with its view. A row that is not written back, such as a stale rate, is left out."""
    for key, row in wanted.items():
        if not mirror.is_expected(row, now):
            continue
        if key not in target_rows:
            yield Break("missing", _subject(key), "the warehouse has it, and the table does not")
            continue
        sides = {
            name: (getattr(row, name), target_rows[key][name])
            for name in mirror.differing_columns(row, target_rows[key])
        }
        if faults := [
            f"{name} is {as_text(theirs)}, not {as_text(ours)}"
            for name, (ours, theirs) in sides.items()
            if _differ(ours, theirs, tolerance)
        ]:
            yield Break("different", _subject(key), ", ".join(faults))
    answerable = (
        in_scope(mirror.declaration, wanted, target_rows, ours) if isinstance(mirror, DeclaredMirror) else target_rows
    )
    for key in answerable.keys() - wanted.keys():
        yield Break("extra", _subject(key), "the table has it, and the warehouse does not")


def divergences(recent: list[Row], now: datetime) -> Iterator[Break]:
    """Find the pairs on which two providers differ by more than DIVERGENCE.

    Each two providers are compared at the last time for which both have a rate.
    """
    by_pair: dict[Pair, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(recent, key=lambda row: (row["valid_at"], not row["is_derived"])):
        base, quote = sorted((row["base_currency"], row["quote_currency"]))
        value = row["mid_rate"] if base == row["base_currency"] else 1 / row["mid_rate"]
        by_pair[base, quote][row["provider_id"]].append(row | {"value": value})
    for pair, providers in by_pair.items():
        for names in combinations(sorted(providers), 2):
            earlier, later = sorted((providers[name] for name in names), key=lambda rows: rows[-1]["valid_at"])
            one = earlier[-1]
            other = min(reversed(later), key=lambda row: abs(row["valid_at"] - one["valid_at"]))
            is_comparable = abs(one["valid_at"] - other["valid_at"]) <= ONE_FIXING and now <= one["stale_after"]
            gap = abs(FX_SPOT.limit.move(one["value"], other["value"]))
            if is_comparable and gap > DIVERGENCE and not (one["is_derived"] and other["is_derived"]):
                said = (
                    f"{r['provider_id']} has {r['base_currency']}/{r['quote_currency']} {as_text(r['mid_rate'])}"
                    for r in (one, other)
                )
                yield Break(
                    "divergence",
                    f"{'/'.join(pair)} {' '.join(names)}",
                    f"{' and '.join(said)}, {FX_SPOT.limit.in_words(gap, sign='')} apart",
                )


def frozen(recent: list[Row], now: datetime) -> Iterator[Break]:
    """Find the pairs of a live feed that have been still for FROZEN_AFTER, as a warning before they go stale."""
    live = [row for row in recent if not row["is_derived"] and row["stale_after"] - row["valid_at"] <= _LIVE_LIFE]
    for (provider_id,), rows in pl.DataFrame(live).group_by("provider_id") if live else ():
        newest = (
            with_stillness(rows, is_intraday=True)
            .unique(PAIR, keep="last")
            .filter(pl.col("valid_at") >= now - _LIVE_LIFE)
        )
        still = newest.with_columns(fixing_at=None).filter(
            is_frozen(pl.col("still_for") >= FROZEN_AFTER, is_intraday=True)
        )
        for *pair, mid, length in still.select(*PAIR, "mid_rate", "still_for").rows():
            detail = f"{as_text(mid)} for {length // timedelta(minutes=1)} minutes"
            yield Break("frozen", f"{'/'.join(pair)} {provider_id}", detail)


def _differ(wanted: object, found: object, tolerance: Decimal) -> bool:
    if isinstance(wanted, Decimal) and isinstance(found, Decimal) and found.is_finite():
        return abs(wanted - found) > tolerance
    return wanted != found


def _subject(key: Key) -> str:
    return "/".join(map(as_text, key))
