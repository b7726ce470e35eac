"""Mirror the swap curves to the credit database."""

from domain.delivery.dated import SWAP_RATES
from flows.support import engine
from flows.support.pipelines import mirror_history


@engine.platform_flow(timeout_minutes=30, needs=["credit_dsn", "event_bus"])
def swap_writeback(trace_id: str | None = None) -> None:
    """Write whatever credit.swap_rates_mirror lacks or has wrong, and emit swap_curve_updated.

    Args:
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    mirror_history(SWAP_RATES, trace_id)


if __name__ == "__main__":
    engine.main(swap_writeback)
