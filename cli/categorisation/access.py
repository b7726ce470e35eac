"""How these commands reach customer data."""

from collections.abc import Iterator
from contextlib import contextmanager

from brp.adapters.platform import Platform
from brp.adapters.warehouse.database import Warehouse
from brp.bootstrap import bootstrap
from brp.categorisation.privacy import customer_warehouse, private_errors


@contextmanager
def customers() -> Iterator[tuple[Platform, Warehouse]]:
    """Yield the platform, and its warehouse under the role for customer data. Keep that data out of any error."""
    platform = bootstrap()
    warehouse = customer_warehouse(platform)
    with private_errors():
        yield platform, warehouse
