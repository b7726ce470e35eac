"""Says whether what is served has reached a consumer's table, and carries it there on request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from brp.adapters.platform import Platform
from brp.adapters.targets.embedded import EmbeddedTarget
from brp.adapters.warehouse import mirrored
from brp.adapters.warehouse.session import Session
from brp.domain.datasets.dataset import Context
from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.delivery.mirror import AnyMirror, Dates, Key, TargetRow
from brp.domain.errors import PlatformError
from brp.domain.outcomes import Emission, WriteBack
from brp.domain.quality import breaks
from brp.domain.quality.results import Break
from brp.services import messaging, write_back

_MOST_DATES = 30
"""Of a table of history that differs on more dates than this, only the newest are read."""


@dataclass(frozen=True)
class Expected:
    """This is the warehouse's side of a comparison: its rows or, for a whole table of history, each date's digest."""

    mirror: AnyMirror
    dates: Dates
    rows: list[Any]
    digests: dict[str, str] | None = None


@dataclass(frozen=True)
class Arrival:
    """An arrival is one comparison of a consumer's table with the warehouse, made without the write-back's lock."""

    mirror: AnyMirror
    target: str = ""
    is_embedded: bool = False
    is_empty: bool = False
    differences: list[Break] = field(default_factory=list)
    target_rows: dict[Key, TargetRow] = field(default_factory=dict)
    """These are the table's rows, on the dates that were compared."""
    is_partial: bool = False
    failure: PlatformError | None = None
    """This says why the table could not be compared, if it could not."""


def mirror_of(dataset: str) -> AnyMirror | None:
    """Give the built-in write-back of a dataset, if it has one."""
    return next((mirror for mirror in MIRRORS.values() if mirror.dataset == dataset), None)


def expected(session: Session, mirror: AnyMirror, dates: Dates = None) -> Expected:
    """Read what a consumer's table should hold: all of it, or some dates of a table of history."""
    if mirror.dated_by and dates is None:
        return Expected(mirror, None, [], mirrored.digests(session, mirror))
    return Expected(mirror, dates, mirrored.read_rows(session, mirror, dates))


def compare(platform: Platform, wanted: Expected) -> Arrival:
    """Compare a consumer's table with what is expected. The warehouse is closed meanwhile, so it holds up no load."""
    mirror, dates, differing = wanted.mirror, wanted.dates, list[str]()
    try:
        target = platform.target(mirror.database)
        with target.looking(mirror) as table:
            in_table = table.digests() if wanted.digests is not None else {}
            if wanted.digests is not None:
                differing = _differing(wanted.digests, in_table)
                dates = frozenset(differing[-_MOST_DATES:])
            target_rows = table.read(dates)
    except PlatformError as error:
        return Arrival(mirror, failure=error)
    rows = wanted.rows
    if differing:
        with platform.warehouse.reading() as session:
            rows = mirrored.read_rows(session, mirror, dates)
    return Arrival(
        mirror,
        target.name,
        is_embedded=isinstance(target, EmbeddedTarget),
        is_empty=not (in_table or target_rows),
        differences=list(breaks.reconcile(mirror, mirror.by_key(rows), target_rows, Decimal(0), platform.now())),
        target_rows=target_rows,
        is_partial=len(differing) > _MOST_DATES,
    )


def deliver(
    platform: Platform, mirror: AnyMirror, gate: Callable[[AnyMirror, list[Any], Context], None]
) -> tuple[WriteBack, Emission]:
    """Run one write-back with no orchestrator: gate what is served, upsert it, and send its events."""
    platform.require(mirror=mirror)
    route = write_back.route_of(platform, mirror)
    dates = write_back.dates_to_compare(route)
    rows = write_back.refresh_and_read(route.warehouse, mirror, dates)
    gate(mirror, rows, route.context())
    written = write_back.write_back(route, rows, dates, lambda changed: gate(mirror, changed, route.context()))
    return written, messaging.send_events(route.warehouse, mirror, platform.outlet(mirror.bus), platform.now, written)


def _differing(in_view: dict[str, str], in_table: dict[str | None, str]) -> list[str]:
    return sorted(day for day in in_table.keys() | in_view.keys() if day and in_view.get(day) != in_table.get(day))
