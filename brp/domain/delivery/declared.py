"""Makes a write-back from its declaration, and plans and guards its changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import pairwise
from types import SimpleNamespace

from brp.domain.delivery.columns import ColumnType
from brp.domain.delivery.declaration import Declaration
from brp.domain.delivery.mirror import Change, Comparison, Key, Mirror, Plan, TargetRow
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import as_text

DeclaredRow = SimpleNamespace
"""A row of a declared view, with an attribute of the declared type for each column."""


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
    declared: Declaration, wanted: Mapping[Key, object], target_rows: Mapping[Key, TargetRow]
) -> dict[Key, TargetRow]:
    """Keep the table's rows that the view speaks for. Of a dated table, those are the dates that the view has."""
    if not declared.dated_by:
        return dict(target_rows)
    dates = {getattr(row, declared.dated_by) for row in wanted.values()}
    return {key: row for key, row in target_rows.items() if row[declared.dated_by] in dates}


def _typed(declared: Declaration, column: str, value: object) -> object:
    """Give a view's value the declared type. A number is rounded once, half to even, to eight places."""
    kind = declared.columns[column]
    if value is None:
        return None
    try:
        typed = kind.parse(as_text(value))
        if isinstance(typed, Decimal) and not (typed.is_finite() and abs(typed) < 10**10):
            raise ValueError(value)
    except ValueError:
        cause = f"{declared.view} has {column} '{as_text(value)[:40]}', which does not fit {kind.sql}"
        raise PlatformError(Code.QUALITY_GATE_FAILED, cause, "Mend the view, or the column's declared type.") from None
    if kind is ColumnType.UUID:
        return str(typed).lower()
    return round(typed, 8) if isinstance(typed, Decimal) else typed


def _plan(declared: Declaration, mirror: Mirror[DeclaredRow], sides: Comparison[DeclaredRow]) -> Plan[DeclaredRow]:
    """Make the table equal to the view. An empty view is more likely broken than meant, and changes nothing."""
    upserts = [row for key, row in sides.wanted.items() if mirror.differs(row, sides.target_rows.get(key))]
    removed = {
        key: row for key, row in in_scope(declared, sides.wanted, sides.target_rows).items() if key not in sides.wanted
    }
    if not sides.wanted or not (upserts or removed):
        return Plan([])
    payload = {"table": mirror.table, "rows_upserted": len(upserts), "rows_removed": len(removed)}
    change = Change(upserts, list(removed.values()), payload, provider_id=declared.view, valid_at=sides.now)

    after = {key: row for key, row in sides.target_rows.items() if key not in removed}
    written = mirror.target_by_key(mirror.as_target_rows(change))
    doubts = [f"{_name(key)} would be removed" for key in removed]
    for key in written.keys() & sides.target_rows.keys():
        doubts += _jumps(declared, key, sides.target_rows[key], written[key])
    new_keys = written.keys() - sides.target_rows.keys()
    if declared.dated_by:
        doubts += _breaks_with_date_before(declared, declared.key.index(declared.dated_by), after | written, new_keys)
    # Whoever approves the doubts lets in the new rows too, so those that nothing was compared with are shown.
    uncompared = _new_series(declared, new_keys, sides.target_rows) if doubts else []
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
    guarded = (column for column, most in declared.max_change.items() if most != "off")
    return "".join(f", with {column} {as_text(row[column])}" for column in guarded)


def _jumps(declared: Declaration, key: Key, old_row: TargetRow, new_row: TargetRow) -> Iterator[str]:
    for column, most in declared.max_change.items():
        old, new = old_row[column], new_row[column]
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
