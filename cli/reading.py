"""How read-only commands see the warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager

from blocks.platform import Platform
from blocks.settings import read_settings
from blocks.warehouse.provider_order import record_order, recorded_order
from blocks.warehouse.session import Session
from cli.output import note


@contextmanager
def reading(as_it_stands: object = False) -> Iterator[Session]:
    """On DuckDB, under BRP_PROVIDER_ORDER if it is set, without changing what is served."""
    platform = Platform(read_settings())
    with platform.warehouse.reading() as session:
        order = () if as_it_stands or platform.settings.uses_snowflake else platform.settings.provider_order
        if order and order != recorded_order(session):
            record_order(session, order, platform.now())
            note(f"Shown in the order {', '.join(order)}, which the next load or write-back will put in force.")
        yield session
