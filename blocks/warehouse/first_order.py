"""BRP_PROVIDER_ORDER, which gives a new warehouse its first order and changes nothing after that."""

from blocks.warehouse.decisions import Signature
from blocks.warehouse.provider_order import orders_of_all_data, record_order
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.errors import Code, PlatformError
from domain.serving.order import EVERY, Scope


def is_new(session: Session) -> bool:
    """Say whether nobody has set an order, or loaded anything but the bundled sample."""
    return not (orders_of_all_data(session) or session.value(query("loads.has_other_source"), source="sample"))


def adopt_if_new(session: Session, providers: tuple[str, ...], signed: Signature) -> None:
    if providers and is_new(session):
        record_order(session, Scope(), providers, Signature(signed.by, "BRP_PROVIDER_ORDER", signed.at))


def require_once_stored(session: Session, providers: tuple[str, ...]) -> None:
    """Refuse a setting that was never the order. One that `brp order set` has since replaced is only out of date."""
    stored = orders_of_all_data(session)
    if providers and providers not in stored and not is_new(session):
        in_force = ", ".join(stored[0]) if stored and stored[0] != (EVERY,) else "all providers, equally"
        cause = f"BRP_PROVIDER_ORDER is {', '.join(providers)}, but the stored order is {in_force}, and that is served"
        raise PlatformError(Code.ORDER_DIFFERS, cause)
