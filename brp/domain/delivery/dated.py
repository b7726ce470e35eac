"""The write-backs of dated history to the credit database. History is mirrored whether or not it is fresh."""

from dataclasses import dataclass, fields
from operator import attrgetter, itemgetter
from typing import TypeVar

from brp.domain.datasets.catalogue import PROPERTY_INDICES, SWAP_CURVE
from brp.domain.delivery.columns import ColumnType
from brp.domain.delivery.mirror import Change, Comparison, Mirror, Plan
from brp.domain.delivery.rates import IndexValue, Served, SwapRate
from brp.domain.rows import as_text

S = TypeVar("S", bound=Served)
_PLACE = PROPERTY_INDICES.series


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
        change = Change(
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
