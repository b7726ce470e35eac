"""Mirror the property indices to the credit database."""

from domain.delivery.dated import PROPERTY_MIRROR
from flows.support import engine
from flows.support.pipelines import mirror_history


@engine.platform_flow(timeout_minutes=30)
def property_writeback() -> None:
    """Write whatever credit.property_indices_mirror lacks or has wrong, and emit property_index_updated."""
    mirror_history(PROPERTY_MIRROR)


if __name__ == "__main__":
    engine.main(property_writeback)
