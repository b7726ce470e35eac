"""Mirror the property indices to the credit database."""

from functools import partial

from prefect import flow

from brp.delivery.credit import PROPERTY_MIRROR
from flows.runtime import command, this_run
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server
from flows.writeback import connect, write_back


@on_guarded_server
@flow(name="property_writeback", flow_run_name=this_run.run_name, timeout_seconds=30 * 60, persist_result=False)
def property_writeback(trace_id: str | None = None) -> None:
    """Write whatever credit.property_indices_mirror lacks or has wrong, and emit property_index_updated.

    Args:
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        write_back(PROPERTY_MIRROR, summary)


if __name__ == "__main__":
    command.main(property_writeback, partial(connect, PROPERTY_MIRROR))
