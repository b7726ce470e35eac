"""How read-only commands see the warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from blocks.platform import Platform
from blocks.settings import read_settings
from blocks.warehouse.session import Session


@contextmanager
def reading(as_of: datetime | None = None) -> Iterator[Session]:
    """Open the warehouse to read it. A question about a past moment first closes that moment to later rows."""
    platform = Platform(read_settings())
    if as_of:
        platform.warehouse.close_moment(as_of)
    with platform.warehouse.reading() as session:
        yield session
