"""The write-back of current FX rates to the payments database."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from decimal import Decimal

from brp.core.errors import Code, PlatformError
from brp.core.text import MINUTE_FORMAT, TargetRow, as_text
from brp.core.vocabulary import PAIR, Pair
from brp.datasets.catalogue import FX_SPOT
from brp.delivery.mirror import ColumnType, Comparison, Key, Mirror, Plan, TableChange
from brp.outbox.alerts import Condition, provider_changed

_CLOCK_SKEW = timedelta(minutes=5)
_PAIRS_PER_EVENT = 1000
"""This makes about 130 KB, well inside what EventBridge takes."""


@dataclass(frozen=True)
class Served:
    """What every served value says of its origin and its life."""

    valid_at: datetime
    stale_after: datetime
    provider_id: str
    ingested_at: datetime

    def is_fresh(self, now: datetime) -> bool:
        return now <= self.stale_after


@dataclass(frozen=True)
class FxRate(Served):
    """Quote units for one base unit."""

    base_currency: str
    quote_currency: str
    mid_rate: Decimal
    bid_rate: Decimal | None
    ask_rate: Decimal | None
    is_derived: bool
    in_place_of: str | None
    """This better-ranked provider has given way."""

    @property
    def pair(self) -> tuple[str, str]:
        return self.base_currency, self.quote_currency


def require_fresh(rates: Sequence[FxRate], now: datetime) -> None:
    """Fail a run that had no fresh rate to give."""
    if any(rate.is_fresh(now) for rate in rates):
        return
    cause = "the warehouse has no FX rate from a provider that `brp order` lists"
    if rates:
        last = max(rate.stale_after for rate in rates)
        cause = f"every FX rate is stale: the last went stale at {last:%Y-%m-%d %H:%M} UTC"
    raise PlatformError(Code.NO_FRESH_RATES, cause)


def is_withdrawn(target_row: TargetRow, rate: FxRate | None) -> bool:
    """Say whether the board has no rate as new as a row's, as after a retraction, a suspension or an override."""
    written_for = target_row["valid_at"]
    return rate is None or not isinstance(written_for, datetime) or rate.valid_at < written_for


def _outlasts(target_row: TargetRow, rate: FxRate, now: datetime) -> bool:
    """Say whether a row claims to be fresh although the board's rate has been cut short, as by held quotes."""
    stale_after = target_row["stale_after"]
    return isinstance(stale_after, datetime) and rate.stale_after < now <= stale_after


def doubtful_rows(sides: Comparison[FxRate]) -> dict[Key, TargetRow]:
    """Pick the table's rows whose origin matters: those that differ, and that no newer, fresh rate simply replaces."""

    def is_doubtful(row: TargetRow, rate: FxRate | None) -> bool:
        if rate is None:
            return True
        return FX_RATES.differs(rate, row) and (not rate.is_fresh(sides.now) or _is_newer(row, rate, sides.horizon))

    return {pair: row for pair, row in sides.target_rows.items() if is_doubtful(row, sides.wanted.get(pair))}


def _plan(mirror: Mirror[FxRate], sides: Comparison[FxRate]) -> Plan[FxRate]:
    """Write each fresh rate that differs, and remove each withdrawn row that no fresh rate replaces.

    A stale rate is written only over a row that would otherwise pass for fresh.
    """
    table = sides.target_rows
    fresh = {pair: rate for pair, rate in sides.wanted.items() if rate.is_fresh(sides.now)}
    different = {pair: rate for pair, rate in fresh.items() if mirror.differs(rate, table.get(pair))}
    # A row from another warehouse, or from this one before it was restored, may know better.
    foreign = different.keys() & table.keys() - set(sides.ours)
    newer = {pair for pair in foreign if _is_newer(table[pair], different[pair], sides.horizon)}
    upserts = [rate for pair, rate in different.items() if pair not in newer]
    cut_short = (pair for pair in sorted(set(sides.ours) - set(sides.withdrawn)) if pair in sides.wanted)
    upserts += [sides.wanted[pair] for pair in cut_short if _outlasts(table[pair], sides.wanted[pair], sides.now)]
    removals = [table[pair] for pair in sorted(sides.withdrawn) if pair not in fresh]
    return Plan(list(_changes(upserts, removals)), newer_left=len(newer))


def _is_newer(target_row: TargetRow, rate: FxRate, horizon: datetime) -> bool:
    """Say whether the table's row is newer than a rate. One that is dated in the future is wrong, not newer."""
    valid_at = target_row["valid_at"]
    return isinstance(valid_at, datetime) and rate.valid_at < valid_at <= horizon + _CLOCK_SKEW


def _changes(upserts: list[FxRate], removals: list[TargetRow]) -> Iterator[TableChange[FxRate]]:
    """Make one change for each provider, and more if it has too many pairs for one event."""
    by_provider: dict[str, list[FxRate | TargetRow]] = defaultdict(list)
    for rate in upserts:
        by_provider[rate.provider_id].append(rate)
    for row in removals:
        by_provider[str(row["provider_id"])].append(row)
    for provider_id, entries in sorted(by_provider.items()):
        for start in range(0, len(entries), _PAIRS_PER_EVENT):
            part = entries[start : start + _PAIRS_PER_EVENT]
            written = [each for each in part if isinstance(each, FxRate)]
            yield _change(provider_id, written, [each for each in part if not isinstance(each, FxRate)])


def _change(provider_id: str, written: list[FxRate], removed: list[TargetRow]) -> TableChange[FxRate]:
    announced = (*PAIR, "mid_rate", "ingested_at")
    return TableChange(
        upserts=written,
        removals=removed,
        payload={
            "refresh_type": "fx_spot",
            "provider_id": provider_id,
            "pairs_updated": [{name: as_text(getattr(rate, name)) for name in announced} for rate in written],
            "pairs_removed": [{name: row[name] for name in PAIR} for row in removed],
        },
        provider_id=provider_id,
        valid_at=max((rate.valid_at for rate in written), default=None),
        loaded_at=max((rate.ingested_at for rate in written), default=None),
    )


FX_RATES = Mirror(
    name="fx_writeback",
    dataset=FX_SPOT.name,
    view=FX_SPOT.view,
    view_columns=[field.name for field in fields(FxRate)],
    row_type=FxRate,
    database="payments",
    table="payments.fx_rates",
    columns={
        **dict.fromkeys(PAIR, ColumnType.TEXT),
        **dict.fromkeys(["mid_rate", "bid_rate", "ask_rate"], ColumnType.NUMERIC),
        **dict.fromkeys(["valid_at", "stale_after"], ColumnType.TIMESTAMPTZ),
        "is_derived": ColumnType.BOOLEAN,
        "provider_id": ColumnType.TEXT,
        "ingested_at": ColumnType.TIMESTAMPTZ,
        "refresh_id": ColumnType.UUID,
    },
    key=PAIR,
    optional=("bid_rate", "ask_rate"),
    stamps=("ingested_at", "refresh_id"),
    notes={
        "mid_rate": "quote units for one base unit",
        "stale_after": "do not price from this row once this has passed",
    },
    is_expected=FxRate.is_fresh,
    bus="event_bus",
    event_source="bank.risk-platform",
    detail_type="market_rates_updated",
    plan=_plan,
)


def main_pairs(rates: Iterable[FxRate], pairs: Sequence[Pair], now: datetime) -> list[list[str]]:
    """Make a table of the pairs that matter most: the headings, and then a row for each."""
    table, by_pair = [["Pair", "Mid", "Provider", "Valid at (UTC)", "Status"]], {rate.pair: rate for rate in rates}
    for pair in pairs:
        if rate := by_pair.get(pair):
            provider = rate.provider_id + (", derived" if rate.is_derived else "")
            status = f"{'fresh until' if rate.is_fresh(now) else 'STALE since'} {rate.stale_after:{MINUTE_FORMAT}}"
            table.append(["/".join(pair), as_text(rate.mid_rate), provider, f"{rate.valid_at:{MINUTE_FORMAT}}", status])
        else:
            table.append(["/".join(pair), "", "", "", "MISSING"])
    return table


def provider_changes(rates: Sequence[FxRate], required: Collection[Pair], now: datetime) -> list[Condition]:
    """Say which providers payments is priced from in place of better-ranked ones, or that none is.

    If a stand-in has gone stale in its turn, nobody has returned, and so there is nothing new to say.
    """
    standing_in = [rate for rate in rates if rate.in_place_of and rate.is_fresh(now)]
    if not standing_in:
        is_down = any(rate.in_place_of and rate.pair in required for rate in rates)
        return [] if is_down or not any(rate.is_fresh(now) for rate in rates) else [provider_changed(None, 0)]
    changes = sorted({f"{rate.provider_id} in place of {rate.in_place_of}" for rate in standing_in})
    main = ", ".join(sorted("/".join(rate.pair) for rate in standing_in if rate.pair in required))
    return [provider_changed("; ".join(changes) + (f", for {main}" if main else ""), len(standing_in))]
