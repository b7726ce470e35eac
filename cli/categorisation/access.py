"""How these commands reach customer data."""

from collections.abc import Iterator
from contextlib import contextmanager

from blocks.categorisation.privacy import with_customer_data
from blocks.platform import Platform
from blocks.process import prepare_for_prefect
from blocks.settings import read_settings


@contextmanager
def customers() -> Iterator[Platform]:
    prepare_for_prefect()
    with with_customer_data(Platform(read_settings())) as platform:
        yield platform
