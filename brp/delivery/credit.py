"""The write-backs to the credit database: dated history, fresh or not, and an optional grid of the newest curves."""

from dataclasses import dataclass, fields
from datetime import date
from decimal import Decimal
from operator import attrgetter, itemgetter
from typing import TypeVar

from brp.core.text import as_text
from brp.datasets.catalogue import PROPERTY_INDICES, SWAP_CURVE
from brp.delivery.fx_rates import Served
from brp.delivery.mirror import ColumnType, Comparison, Mirror, Plan, TableChange

S = TypeVar("S", bound=Served)
_PLACE = PROPERTY_INDICES.series


@dataclass(frozen=True)
class SwapRate(Served):
    """One point of a swap curve, in per cent a year."""

    jurisdiction: str
    tenor: str
    tenor_months: int
    rate_date: date
    rate: Decimal

    # The credit database has other names for these two.

    @property
    def curve_date(self) -> date:
        return self.rate_date

    @property
    def rate_pct(self) -> Decimal:
        return self.rate


@dataclass(frozen=True)
class IndexValue(Served):
    """One quarter of a house price index."""

    jurisdiction: str
    region: str
    suburb: str
    property_subtype: str
    index_period: str
    rate_date: date
    index_value: Decimal
    index_change_pct: Decimal | None


@dataclass(frozen=True)
class _HistoryPlan:
    """Plans the changes to a table of history."""

    group: tuple[str, ...]
    """The columns of the rows that come from one provider, so that another's leftovers among them go."""
    is_written_whole: bool
    """Whether one changed row has its whole group written."""

    def __call__(self, mirror: Mirror[S], sides: Comparison[S]) -> Plan[S]:
        group_of, target_group_of, table = attrgetter(*self.group), itemgetter(*self.group), sides.target_rows
        served = set(map(group_of, sides.wanted.values()))
        leftovers = [key for key in sorted(sides.ours) if key not in sides.wanted]
        removals = [table[key] for key in leftovers if key in sides.withdrawn or target_group_of(table[key]) in served]
        upserts = [row for key, row in sides.wanted.items() if mirror.differs(row, table.get(key))]
        if not (upserts or removals):
            return Plan([])

        def touched(column: str) -> list[str]:
            values = [*map(attrgetter(column), upserts), *map(itemgetter(column), removals)]
            return sorted(set(map(as_text, values)))

        assert mirror.dated_by
        dates, jurisdictions = touched(mirror.dated_by), touched("jurisdiction")
        if self.is_written_whole:
            changed = {*map(group_of, upserts), *map(target_group_of, removals)}
            upserts = [row for row in sides.wanted.values() if group_of(row) in changed]
        change = TableChange(
            upserts,
            removals,
            payload={
                mirror.dated_by: dates[-1],
                f"first_{mirror.dated_by}": dates[0],
                "jurisdictions": jurisdictions,
                "rows_upserted": len(upserts),
                "rows_removed": len(removals),
            },
            provider_id=", ".join(sorted({row.provider_id for row in upserts})),
            valid_at=max((row.valid_at for row in upserts), default=None),
            loaded_at=max((row.ingested_at for row in upserts), default=None),
        )
        return Plan([change])


SWAP_RATES = Mirror(
    name="swap_writeback",
    dataset=SWAP_CURVE.name,
    view=SWAP_CURVE.view,
    view_columns=[field.name for field in fields(SwapRate)],
    row_type=SwapRate,
    database="credit",
    table="credit.swap_rates_mirror",
    columns={
        "jurisdiction": ColumnType.TEXT,
        "tenor_months": ColumnType.INTEGER,
        "curve_date": ColumnType.DATE,
        "rate_pct": ColumnType.NUMERIC,
    },
    key=("jurisdiction", "tenor_months", "curve_date"),
    notes={"rate_pct": "per cent a year"},
    bus="event_bus",
    event_source="bank.risk-platform",
    detail_type="swap_curve_updated",
    plan=_HistoryPlan(group=("jurisdiction", "curve_date"), is_written_whole=True),
    dated_by="curve_date",
    names_in_view={"curve_date": "rate_date", "rate_pct": "rate"},
)
PROPERTY_MIRROR = Mirror(
    name="property_writeback",
    dataset=PROPERTY_INDICES.name,
    view=PROPERTY_INDICES.view,
    view_columns=[field.name for field in fields(IndexValue)],
    row_type=IndexValue,
    database="credit",
    table="credit.property_indices_mirror",
    columns={
        **dict.fromkeys([*_PLACE, "index_period"], ColumnType.TEXT),
        **dict.fromkeys(["index_value", "index_change_pct"], ColumnType.NUMERIC),
    },
    key=(*_PLACE, "index_period"),
    optional=("index_change_pct",),
    notes={
        "region": "ALL if the index covers every one; so too for suburb and property_subtype",
        "index_period": "2023-Q3",
        "index_change_pct": "on the quarter before",
    },
    bus="platform_bus",
    event_source="bank-platform",
    detail_type="property_index_updated",
    plan=_HistoryPlan(group=_PLACE, is_written_whole=False),
    dated_by="index_period",
)


@dataclass(frozen=True)
class GridRate(SwapRate):
    source: str
    convention: str


def _plan(mirror: Mirror[GridRate], sides: Comparison[GridRate]) -> Plan[GridRate]:
    """Make the table equal to the grid. A newer curve that another warehouse wrote is left whole."""
    newest = {row.jurisdiction: row.curve_date for row in sides.wanted.values()}
    theirs = {
        key[0]
        for key, row in sides.target_rows.items()
        if key not in sides.ours
        and isinstance(day := row["curve_date"], date)
        and newest.get(key[0], date.min) < day <= sides.horizon.date()
    }
    upserts = [
        row
        for key, row in sides.wanted.items()
        if key[0] not in theirs and mirror.differs(row, sides.target_rows.get(key))
    ]
    # A month that the newest curve does not reach must go, or it would be priced from an older curve.
    leftovers = sorted(key for key in sides.target_rows.keys() - sides.wanted.keys() if key[0] not in theirs)
    removals = [sides.target_rows[key] for key in leftovers if key in sides.ours or key[0] in newest]
    newer_left = sum(key[0] in theirs for key in sides.wanted)
    if not (upserts or removals):
        return Plan([], newer_left)
    touched = sorted({row.jurisdiction for row in upserts} | {str(row["jurisdiction"]) for row in removals})
    change = TableChange(
        upserts,
        removals,
        payload={
            "jurisdictions": touched,
            "curve_dates": {name: as_text(newest[name]) for name in touched if name in newest},
            "rows_upserted": len(upserts),
            "rows_removed": len(removals),
        },
        provider_id=", ".join(sorted({name for row in upserts for name in row.provider_id.split(", ")})),
        valid_at=max((row.valid_at for row in upserts), default=None),
        loaded_at=max((row.ingested_at for row in upserts), default=None),
    )
    return Plan([change], newer_left)


SWAP_GRID = Mirror(
    name="swap_grid",
    dataset=SWAP_CURVE.name,
    view="market.v_swap_grid_current",
    view_columns=[field.name for field in fields(GridRate)],
    row_type=GridRate,
    database="credit",
    table="credit.swap_rate_grid",
    columns={
        "jurisdiction": ColumnType.TEXT,
        "tenor_months": ColumnType.INTEGER,
        "rate_pct": ColumnType.NUMERIC,
        "curve_date": ColumnType.DATE,
        **dict.fromkeys(["source", "convention", "provider_id"], ColumnType.TEXT),
        "stale_after": ColumnType.TIMESTAMPTZ,
        "refresh_id": ColumnType.UUID,
    },
    key=("jurisdiction", "tenor_months"),
    stamps=("refresh_id",),
    notes={"rate_pct": "per cent a year", "stale_after": "do not price from this row once this has passed"},
    bus="event_bus",
    event_source="bank.risk-platform",
    detail_type="swap_grid_updated",
    plan=_plan,
)
