"""Mirror the swap curves to the credit database."""

from domain.delivery.dated import SWAP_RATES
from flows.support import engine
from flows.support.pipelines import mirror_history


@engine.platform_flow(timeout_minutes=30)
def swap_writeback() -> None:
    """Write whatever credit.swap_rates_mirror lacks or has wrong, and emit swap_curve_updated."""
    mirror_history(SWAP_RATES)


if __name__ == "__main__":
    engine.main(swap_writeback)
