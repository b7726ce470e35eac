"""Mirror the swap curves to the credit database."""

from functools import partial

from prefect import flow

from brp.bootstrap import bootstrap
from brp.delivery.credit import SWAP_GRID, SWAP_RATES
from flows.runtime import command, this_run
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server
from flows.writeback import connect, write_back


@on_guarded_server
@flow(name="swap_writeback", flow_run_name=this_run.run_name, timeout_seconds=30 * 60, persist_result=False)
def swap_writeback(trace_id: str | None = None) -> None:
    """Write whatever credit.swap_rates_mirror lacks or has wrong, and emit swap_curve_updated.

    With BRP_SWAP_GRID on, it does the same for credit.swap_rate_grid.

    Args:
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        with summary.going_on():
            write_back(SWAP_RATES, summary)
        if bootstrap().settings.swap_grid:
            write_back(SWAP_GRID, summary)


if __name__ == "__main__":
    command.main(swap_writeback, partial(connect, SWAP_RATES))
