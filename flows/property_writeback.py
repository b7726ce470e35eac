"""Mirror the property indices to the credit database."""

from domain.delivery.dated import PROPERTY_MIRROR
from flows.support import engine
from flows.support.pipelines import mirror_history


@engine.platform_flow(timeout_minutes=30, needs=["credit_dsn", "platform_bus"])
def property_writeback(trace_id: str | None = None) -> None:
    """Write whatever credit.property_indices_mirror lacks or has wrong, and emit property_index_updated.

    Args:
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    mirror_history(PROPERTY_MIRROR, trace_id)


if __name__ == "__main__":
    engine.main(property_writeback)
