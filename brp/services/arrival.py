"""Says whether what is served has reached a consumer's table, and carries it there on request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from brp.adapters.platform import Platform
from brp.adapters.targets.embedded import EmbeddedTarget
from brp.adapters.warehouse import mirrored, quality
from brp.domain.datasets.dataset import Context
from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.delivery.digests import differing_dates
from brp.domain.delivery.mirror import AnyMirror, Dates, Key, TargetRow
from brp.domain.errors import PlatformError
from brp.domain.outcomes import Emission, WriteBack
from brp.domain.quality import breaks
from brp.domain.quality.results import TOLERANCE, Break
from brp.services import messaging, write_back

_MOST_DATES = 30
"""Of a table of history that differs on more dates than this, only the newest are read."""


@dataclass(frozen=True)
class Arrival:
    """An arrival is one comparison of a consumer's table with the warehouse, made without the write-back's lock."""

    mirror: AnyMirror
    target: str
    is_embedded: bool
    has_been_written: bool
    differences: list[Break]
    target_rows: dict[Key, TargetRow]
    """These are the table's rows, on the dates that were compared."""
    is_partial: bool = False
    failure: PlatformError | None = None
    """This says why the table could not be compared, if it could not."""


def mirror_of(dataset: str) -> AnyMirror | None:
    """Give the built-in write-back of a dataset, if it has one."""
    return next((mirror for mirror in MIRRORS.values() if mirror.dataset == dataset), None)


def compare(platform: Platform, mirror: AnyMirror, dates: Dates = None) -> Arrival:
    """Compare a consumer's table with the warehouse: on some dates of a table of history, or else wherever they differ.

    The warehouse is let go while the table is read, so that a slow database holds up no load.
    """
    try:
        target, is_partial = platform.target(mirror.database), False
        if mirror.dated_by and dates is None:
            with platform.warehouse.reading() as session:
                in_view = mirrored.digests(session, mirror)
            with target.looking(mirror) as table:
                dates = differing_dates(in_view, table.digests())
            if is_partial := len(every := sorted(in_view if dates is None else dates)) > _MOST_DATES:
                dates = frozenset(every[-_MOST_DATES:])
        with target.looking(mirror) as table:
            target_rows = table.read(dates)
    except PlatformError as error:
        return Arrival(mirror, mirror.database, False, False, [], {}, failure=error)
    with platform.warehouse.reading() as session:
        wanted, tolerance = mirrored.read_rows(session, mirror, dates), quality.configured(session, TOLERANCE)
        has_been_written = quality.has_written_to(session, mirror.table, target.name)
    found = list(breaks.reconcile(mirror, mirror.by_key(wanted), target_rows, tolerance, platform.now()))
    is_embedded = isinstance(target, EmbeddedTarget)
    return Arrival(mirror, target.name, is_embedded, has_been_written, found, target_rows, is_partial)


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
