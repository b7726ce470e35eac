"""Compares a run's BRP_PROVIDER_ORDER with the stored order."""

from blocks.platform import Platform
from blocks.signing import terms_for
from blocks.warehouse import first_order
from tasks.step import step


def check_order(platform: Platform) -> None:
    """Give a new warehouse its first order. On any other, fail if the setting names an order that was never stored."""
    if platform.settings.provider_order:
        compare_order(platform)


@step
def compare_order(platform: Platform) -> None:
    providers = platform.settings.provider_order
    with platform.warehouse.reading() as session:
        if not first_order.is_new(session):
            first_order.require_once_stored(session, providers)
            return
    with platform.warehouse.writing() as session:
        first_order.adopt_if_new(session, providers, terms_for(platform, session, "").signed)
