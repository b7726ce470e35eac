"""Mirror a view to a consumer's table, as BRP_WRITEBACKS declares it."""

from functools import partial

from prefect import flow

from brp.bootstrap import Platform, bootstrap
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.process import exiting
from brp.delivery.declared import DeclaredMirror
from brp.delivery.mirror import AnyMirror
from flows.fx_writeback import deliver
from flows.runtime import command, this_run
from flows.runtime.loads import under_policy
from flows.runtime.summary import Summary, summarised
from flows.runtime.this_run import on_guarded_server


@on_guarded_server
@flow(name="writeback", flow_run_name=this_run.run_name, timeout_seconds=30 * 60, persist_result=False)
def writeback(name: str, trace_id: str | None = None) -> None:
    """Make a declared table equal to its view, and emit its event.

    Args:
        name: The write-back's name in the BRP_WRITEBACKS file.
        trace_id: The trace to continue.
    """
    with summarised(trace_id) as summary:
        write_back(_declared(name, bootstrap(this_run.saved_blocks()).under_policy()), summary)


def write_back(mirror: AnyMirror, summary: Summary) -> None:
    """Run a write-back that loads nothing itself."""
    platform = under_policy(connect(mirror), summary)
    rows, written = deliver(platform.route(mirror), summary)
    if not rows and written.is_of_whole_table:
        raise PlatformError(Code.NOTHING_TO_WRITE, f"{mirror.view} has no rows")


def connect(mirror: AnyMirror) -> Platform:
    return this_run.connect(mirror=mirror)


def _declared(name: str, platform: Platform) -> AnyMirror:
    declared = {key: each for key, each in platform.mirrors.items() if isinstance(each, DeclaredMirror)}
    if name.strip().lower() not in declared and platform.policy_notice():
        raise UsageError(f"the policy in force has no write-back called {name}", "Propose it with `brp policy apply`.")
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
        chosen = _declared(parser.parse_args().name, bootstrap().under_policy())
        command.run(writeback, partial(connect, chosen), name=chosen.name)
