"""BRP_PROVIDER_ORDER, which gives a new warehouse its first order and changes nothing after that."""

from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.own_data import has_loads
from brp.adapters.warehouse.provider_order import orders_of_all_data, read_order, record_order
from brp.adapters.warehouse.session import Session
from brp.domain.errors import Code, PlatformError
from brp.domain.serving.order import EVERY, Scope
from brp.domain.terms import Signature, Terms


def adopt_if_new(session: Session, terms: Terms) -> None:
    """Store the setting as the order, if nobody has set an order or loaded anything."""
    is_unset = terms.first_order and read_order(session).lists.get(Scope(), (EVERY,)) == (EVERY,)
    if is_unset and not (orders_of_all_data(session) or has_loads(session)):
        signed = Signature(terms.signed.by, "BRP_PROVIDER_ORDER", terms.signed.at)
        record_order(session, Scope(), terms.first_order, signed)


def adopt_or_check(warehouse: Warehouse, terms: Terms) -> None:
    """Refuse a setting that was never the order. One that `brp order set` has since replaced is only out of date."""
    if not terms.first_order:
        return
    with warehouse.reading() as session:
        stored = orders_of_all_data(session)
        is_new = not (stored or has_loads(session))
    if is_new:
        with warehouse.writing() as session:
            adopt_if_new(session, terms)
    elif terms.first_order not in stored:
        in_force = ", ".join(stored[0]) if stored and stored[0] != (EVERY,) else "all providers, equally"
        cause = f"BRP_PROVIDER_ORDER is {', '.join(terms.first_order)}, but the stored order is {in_force}"
        raise PlatformError(Code.ORDER_DIFFERS, f"{cause}, and that is served")
