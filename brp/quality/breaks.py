"""Finds breaks: a consumer's table that differs from the warehouse, providers that disagree, and frozen feeds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import combinations, takewhile

from brp.core.text import Row, TargetRow, as_text
from brp.core.vocabulary import HOME_CURRENCIES, Pair
from brp.delivery.declared import DeclaredMirror, in_scope
from brp.delivery.mirror import Key, Mirror, R
from brp.quality.scoring import Break
from brp.rates.crosses import ONE_FIXING

DIVERGENCE = Decimal("0.001")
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
            gap = abs(one["value"] - other["value"]) / min(one["value"], other["value"])
            if is_comparable and gap > DIVERGENCE and not (one["is_derived"] and other["is_derived"]):
                said = (
                    f"{r['provider_id']} has {r['base_currency']}/{r['quote_currency']} {as_text(r['mid_rate'])}"
                    for r in (one, other)
                )
                yield Break(
                    "divergence", f"{'/'.join(pair)} {' '.join(names)}", f"{' and '.join(said)}, {gap:.2%} apart"
                )


def frozen(recent: list[Row], now: datetime) -> Iterator[Break]:
    """Find the pairs of a live feed whose rate has not moved for FROZEN_AFTER.

    A pegged pair may stand still, so a pair counts only if the whole feed is still, or if it has NZD or AUD, which
    float against everything.
    """
    feeds: dict[str, dict[Pair, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(recent, key=lambda row: row["valid_at"], reverse=True):
        if not row["is_derived"] and row["stale_after"] - row["valid_at"] <= _LIVE_LIFE:
            feeds[row["provider_id"]][row["base_currency"], row["quote_currency"]].append(row)
    for provider_id, pairs in feeds.items():
        still = {pair: _still_for(rows) for pair, rows in pairs.items() if now <= rows[0]["stale_after"]}
        for pair, length in still.items():
            if length >= FROZEN_AFTER and (set(pair) & set(HOME_CURRENCIES) or min(still.values()) >= FROZEN_AFTER):
                detail = f"{as_text(pairs[pair][0]['mid_rate'])} for {length // timedelta(minutes=1)} minutes"
                yield Break("frozen", f"{'/'.join(pair)} {provider_id}", detail)


def _still_for(newest_first: list[Row]) -> timedelta:
    same = list(takewhile(lambda row: row["mid_rate"] == newest_first[0]["mid_rate"], newest_first))
    return same[0]["valid_at"] - same[-1]["valid_at"] if same[2:] else timedelta(0)


def _differ(wanted: object, found: object, tolerance: Decimal) -> bool:
    if isinstance(wanted, Decimal) and isinstance(found, Decimal) and found.is_finite():
        return abs(wanted - found) > tolerance
    return wanted != found


def _subject(key: Key) -> str:
    return "/".join(map(as_text, key))
