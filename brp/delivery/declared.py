"""Lists the write-backs: the built-in ones, and those of any view that the BRP_WRITEBACKS file declares."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import pairwise
from types import SimpleNamespace
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from brp.core.errors import Code, PlatformError
from brp.core.text import TargetRow, as_text
from brp.core.validation import describe, table_name, zone_name
from brp.datasets.catalogue import DATASETS
from brp.datasets.own_tables import Checks, Column, MonitoredTable
from brp.delivery.credit import PROPERTY_MIRROR, SWAP_GRID, SWAP_RATES
from brp.delivery.fx_rates import FX_RATES
from brp.delivery.mirror import AnyMirror, Bus, ColumnType, Comparison, Key, Mirror, Plan, TableChange

MIRRORS: dict[str, AnyMirror] = {mirror.name: mirror for mirror in (FX_RATES, SWAP_RATES, PROPERTY_MIRROR)}

_NAME = "[a-z][a-z0-9_]{0,39}"
_TIMES = (ColumnType.DATE, ColumnType.TIMESTAMPTZ)

DeclaredRow = SimpleNamespace
"""A row of a declared view, with an attribute of the declared type for each column."""


def _schema_and_table(name: str) -> str:
    if table_name(name).count(".") != 1:
        raise ValueError("must be a name such as SCHEMA.TABLE")
    return name.lower()


def _cron(text: str) -> str:
    if not re.fullmatch(r"[0-9*,/-]+( [0-9A-Za-z*,/-]+){4}", " ".join(text.split())):
        raise ValueError("must be the five fields of a cron line, such as '30 18 * * 1-5'")
    return " ".join(text.split())


class Declaration(BaseModel):
    """One entry of the file. docs/write-backs.md describes each key."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    view: Annotated[str, AfterValidator(table_name)]
    database: Annotated[str, Field(pattern=f"^{_NAME}$")]
    table: Annotated[str, AfterValidator(_schema_and_table)]
    columns: dict[Column, ColumnType]
    key: list[Column] = Field(min_length=1)
    dated_by: Column | None = None
    checks: Checks = Checks()
    max_change: dict[Column, Annotated[Decimal, Field(gt=0)] | Literal["off"]] = {}
    event: Annotated[str, Field(pattern=f"^{_NAME}$")]
    event_source: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] = "bank.risk-platform"
    bus: Bus = "event_bus"
    schedule: Annotated[str, AfterValidator(_cron)]
    timezone: Annotated[str, AfterValidator(zone_name)] = "Pacific/Auckland"

    @property
    def monitored(self) -> MonitoredTable:
        """Give the view as a table for the quality monitor to score, with its checks and its key."""
        own = {
            "not_null": list(dict.fromkeys([*self.key, *self.checks.not_null])),
            "unique": self.checks.unique or self.key,
        }
        return MonitoredTable.model_validate({"table": self.view, **dict(self.gated), **own})

    @property
    def gated(self) -> Checks:
        """Give the checks. Unless they say otherwise, a series is a key without its dates and times."""
        undated = [name for name in self.key if self.columns[name] not in _TIMES]
        return self.checks.model_copy(update={"series": undated}) if self.checks.series is None else self.checks

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if unknown := {*self.key, *self.checks.columns, *self.max_change} - self.columns.keys():
            raise ValueError(f"{min(unknown)} is not one of its columns")
        if not (values := self.columns.keys() - {*self.key}):
            raise ValueError("needs a column that is not in the key")
        if "refresh_id" in self.columns:
            raise ValueError("a column cannot be called refresh_id")
        if self.dated_by and (self.dated_by not in self.key or self.columns[self.dated_by] is not ColumnType.DATE):
            raise ValueError("dated_by must be a date column of the key")
        for name in self.checks.fresh_within_hours:
            if self.columns[name] not in _TIMES:
                raise ValueError(f"fresh_within_hours is for dates and times, which {name} is not")
        numbers = {name for name in values if self.columns[name] in (ColumnType.NUMERIC, ColumnType.INTEGER)}
        if others := self.max_change.keys() - numbers:
            raise ValueError(f"max_change is for numbers outside the key, which {min(others)} is not")
        if unguarded := numbers - self.max_change.keys():
            raise ValueError(f'max_change must say how far {min(unguarded)} may move unapproved, or say "off"')
        return self


def read_declarations(entries: Callable[[], Mapping[str, object]]) -> dict[str, Declaration]:
    """Check the entries of the file, or of a stored policy. Each is one write-back, with a table of its own."""
    declarations, name = dict[str, Declaration](), ""
    taken = {*DATASETS, *MIRRORS, *(mirror.detail_type for mirror in MIRRORS.values()), "transactions_categorised"}
    taken |= {SWAP_GRID.name, SWAP_GRID.detail_type, f"{SWAP_GRID.database} {SWAP_GRID.table}"}
    taken |= {f"{mirror.database} {mirror.table}" for mirror in MIRRORS.values()}
    try:
        for name, entry in entries().items():
            if not re.fullmatch(_NAME, name):
                raise ValueError("needs a name of small letters, digits and underscores")
            declarations[name] = declared = Declaration.model_validate(entry)
            claims = {name, declared.event, f"{declared.database} {declared.table}"}
            if clashes := claims & taken:
                raise ValueError(f"{min(clashes)} belongs to another write-back or dataset")
            taken |= claims
    except ValueError as error:
        where = f" [{name}]" if name else ""
        raise PlatformError(
            Code.SETTING_INVALID, f"BRP_WRITEBACKS:{where} {describe(error)}", "Correct that file."
        ) from None
    return declarations


@dataclass(frozen=True, eq=False, kw_only=True)
class DeclaredMirror(Mirror[DeclaredRow]):
    declaration: Declaration


def declared_mirror(name: str, declared: Declaration) -> DeclaredMirror:
    def typed_row(**values: object) -> DeclaredRow:
        return DeclaredRow(**{column: _typed(declared, column, value) for column, value in values.items()})

    return DeclaredMirror(
        name=name,
        dataset=name,
        view=declared.view,
        view_columns=list(declared.columns),
        row_type=typed_row,
        database=declared.database,
        table=declared.table,
        columns=declared.columns,
        key=tuple(declared.key),
        optional=tuple(column for column in declared.columns if column not in declared.checks.not_null),
        bus=declared.bus,
        event_source=declared.event_source,
        detail_type=declared.event,
        plan=lambda mirror, sides: _plan(declared, mirror, sides),
        declaration=declared,
    )


def in_scope(
    declared: Declaration, wanted: Mapping[Key, object], target_rows: Mapping[Key, TargetRow], ours: Collection[Key]
) -> dict[Key, TargetRow]:
    """Keep the table's rows that the view speaks for.

    Of a dated table, those are the dates that the view has, and any of `ours`, which it delivered and has lost.
    """
    if not declared.dated_by:
        return dict(target_rows)
    dates = {getattr(row, declared.dated_by) for row in wanted.values()}
    return {key: row for key, row in target_rows.items() if row[declared.dated_by] in dates or key in ours}


def guarded_numbers(declared: Declaration) -> list[str]:
    return [column for column, most in declared.max_change.items() if most != "off"]


def _typed(declared: Declaration, column: str, value: object) -> object:
    """Give a view's value the declared type. A number is rounded once, half to even, to eight places."""
    kind = declared.columns[column]
    if value is None:
        return None
    try:
        typed = kind.parse(as_text(value))
        if isinstance(typed, Decimal) and not (typed.is_finite() and abs(typed) < 10**10):
            raise ValueError(value)
        if kind is ColumnType.UUID:
            return str(UUID(str(typed)))
    except ValueError:
        cause = f"{declared.view} has {column} '{as_text(value)[:40]}', which does not fit {kind.sql}"
        raise PlatformError(Code.QUALITY_GATE_FAILED, cause, "Mend the view, or the column's declared type.") from None
    return round(typed, 8) if isinstance(typed, Decimal) else typed


def _plan(declared: Declaration, mirror: Mirror[DeclaredRow], sides: Comparison[DeclaredRow]) -> Plan[DeclaredRow]:
    """Make the table equal to the view. An empty view is more likely broken than meant, and changes nothing."""
    upserts = [
        row
        for key, row in sides.wanted.items()
        if mirror.differs(row, sides.target_rows.get(key))
        or not sides.delivered.get(key, {}).items() <= vars(row).items()
    ]
    answerable = in_scope(declared, sides.wanted, sides.target_rows, sides.ours)
    removed = {
        key: row for key, row in answerable.items() if key not in sides.wanted and (sides.wanted or key in sides.ours)
    }
    if not (upserts or removed):
        return Plan([])
    # A move is measured from what was delivered, so that emptying or editing the table cannot hide it.
    before = {
        **sides.target_rows,
        **{key: {**sides.target_rows.get(key, {}), **row} for key, row in sides.delivered.items()},
    }
    payload = {"table": mirror.table, "rows_upserted": len(upserts), "rows_removed": len(removed)}
    change = TableChange(upserts, list(removed.values()), payload, provider_id=declared.view, valid_at=sides.now)

    after = {key: row for key, row in before.items() if key not in removed}
    written = mirror.target_by_key(mirror.as_target_rows(change))
    doubts = [f"{_name(key)} would be removed" for key in removed if key not in sides.withdrawn]
    for key in written.keys() & before.keys():
        doubts += _jumps(declared, key, before[key], written[key])
    for key in written.keys() & set(sides.delivered_before_a_restore):
        if not sides.delivered[key].items() <= sides.target_rows.get(key, {}).items() and sides.target_rows:
            doubts.append(f"{_name(key)} has changed since the backup that was restored")
    new_keys = written.keys() - before.keys()
    if declared.dated_by:
        doubts += _breaks_with_date_before(declared, declared.key.index(declared.dated_by), after | written, new_keys)
    # Whoever approves the doubts lets in the new rows too, so those that nothing was compared with are shown.
    uncompared = _new_series(declared, new_keys, before) if doubts else []
    additions = [f"{_name(key)} would be added{_numbers(declared, written[key])}" for key in uncompared]
    figures = sorted(f"{_name(key)}{_numbers(declared, row)}" for key, row in written.items())
    return Plan([change], doubts=sorted(additions) + sorted(doubts), figures=repr((sorted(doubts), figures)))


def _new_series(declared: Declaration, new_keys: set[Key], old_keys: Iterable[Key]) -> list[Key]:
    """Pick the new keys that the table has never had, on any date."""

    def undated(key: Key) -> Key:
        return tuple(value for name, value in zip(declared.key, key, strict=True) if name != declared.dated_by)

    known = set(map(undated, old_keys))
    return [key for key in new_keys if undated(key) not in known]


def _numbers(declared: Declaration, row: TargetRow) -> str:
    return "".join(f", with {column} {as_text(row[column])}" for column in guarded_numbers(declared))


def _jumps(declared: Declaration, key: Key, old_row: TargetRow, new_row: TargetRow) -> Iterator[str]:
    for column, most in declared.max_change.items():
        old, new = old_row.get(column), new_row[column]
        if most != "off" and isinstance(old, Decimal | int) and Decimal(old).is_finite():
            if not isinstance(new, Decimal | int):
                yield f"{_name(key)} would lose its {column}"
            elif abs(Decimal(new) - old) > most:
                yield f"{_name(key)} would move its {column} from {as_text(old)} to {as_text(new)}"


def _breaks_with_date_before(
    declared: Declaration, date_at: int, rows: Mapping[Key, TargetRow], new_keys: set[Key]
) -> Iterator[str]:
    """Compare each date that has new rows with the date before it: nothing may jump, and nothing may be missing."""
    by_date: dict[date, set[Key]] = defaultdict(set)
    for key in rows:
        if isinstance(key[date_at], date):
            by_date[key[date_at]].add(key)
    for before, day in pairwise(sorted(by_date)):
        for old_key in by_date[before] if by_date[day] & new_keys else ():
            key = (*old_key[:date_at], day, *old_key[date_at + 1 :])
            if key not in rows:
                yield f"{_name(key)} is missing, although {before} has it"
            elif key in new_keys:
                yield from _jumps(declared, key, rows[old_key], rows[key])


def _name(key: Key) -> str:
    return "/".join(map(as_text, key))
