"""Keeps customer data to its own role, and out of errors."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from brp.adapters.extras import require_extra
from brp.adapters.platform import Platform
from brp.adapters.warehouse.database import Warehouse
from brp.domain.errors import Code, PlatformError


def customer_warehouse(platform: Platform) -> Warehouse:
    """Give the warehouse under the role that may see customer data."""
    require_extra("categorisation")
    return platform.warehouse.for_customer_data()


@contextmanager
def private_errors() -> Iterator[None]:
    """Report only the type and location of an unforeseen error, since a library's message may quote customer data."""
    try:
        yield
        return
    except PlatformError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if "categoris" in frame.filename][-1]
        cause = f"{type(error).__name__} in {place.name}, line {place.lineno}"
    raise PlatformError(Code.INTERNAL_ERROR, cause, "This is a fault in the platform. Report it.") from None
