"""Mirror a view to a consumer's table, as BRP_WRITEBACKS declares it.

validate -> upsert -> emit
"""

from functools import partial

from prefect import flow

from brp.adapters.exits import exiting
from brp.adapters.platform import Platform
from brp.bootstrap import bootstrap
from brp.domain.delivery.declared import DeclaredMirror
from brp.domain.delivery.mirror import AnyMirror, Mirror, R
from brp.domain.errors import Code, PlatformError, UsageError
from brp.services.write_back import route_of
from brp.terminal import wording
from flows.runtime import command, measures, this_run
from flows.runtime.attempts import note_if_order_differs
from flows.runtime.guard import on_guarded_server
from flows.runtime.summary import Summary, summarised
from tasks.delivery import emit, find_dates, read_served, upsert, validate_served


@on_guarded_server
@flow(name="writeback", flow_run_name=this_run.run_name, timeout_seconds=30 * 60, persist_result=False)
def writeback(name: str, trace_id: str | None = None) -> None:
    """Make a declared table equal to its view, and emit its event.

    Args:
        name: The write-back's name in the BRP_WRITEBACKS file.
        trace_id: The trace to continue.
    """
    with summarised(trace_id) as summary:
        deliver(_declared(name), summary)


def deliver(mirror: Mirror[R], summary: Summary) -> None:
    """Run a write-back that loads nothing itself. Events that earlier runs left go out whatever happens."""
    platform = connect(mirror)
    warehouse, bus = platform.warehouse, platform.outlet(mirror.bus)
    note_if_order_differs(platform, summary)
    route, written = route_of(platform, mirror), None
    try:
        dates = find_dates(route) if mirror.dated_by else None
        rows = read_served(warehouse, mirror, dates)
        validate_served(mirror, rows, platform.view_context(mirror))
        written = upsert(route, rows, dates)
        summary.add(*wording.write_back(written, has_bus=bool(bus.name)))
        measures.written_back(mirror, written)
    finally:
        with summary.going_on():
            summary.add(*wording.emission(emit(warehouse, mirror, bus, platform.now, written)))
    if not rows and dates is None:
        raise PlatformError(Code.NOTHING_TO_WRITE, f"{mirror.view} has no rows")


def connect(mirror: AnyMirror) -> Platform:
    return this_run.connect(mirror=mirror)


def _declared(name: str) -> AnyMirror:
    declared = {key: each for key, each in bootstrap().mirrors.items() if isinstance(each, DeclaredMirror)}
    if name.strip().lower() not in declared:
        remedy = (
            f"Choose from {', '.join(declared)}." if declared else "Set BRP_WRITEBACKS to the file that declares it."
        )
        raise UsageError(f"there is no write-back called {name}", remedy)
    return declared[name.strip().lower()]


if __name__ == "__main__":
    with exiting():
        parser = command.parser_for(writeback)
        parser.add_argument("name", help="The write-back's name in the BRP_WRITEBACKS file.")
        chosen = _declared(parser.parse_args().name)
        command.run(writeback, partial(connect, chosen), name=chosen.name)
