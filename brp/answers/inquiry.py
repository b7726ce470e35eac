"""Opens the warehouse for a question, now or as it was known at a moment, and lists a dataset's rows."""

from calendar import monthrange
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime

from brp.core.errors import Code, PlatformError, UsageError
from brp.core.settings import Settings
from brp.core.text import Row, listed
from brp.core.validation import require_range
from brp.core.vocabulary import EARLIEST, LATEST
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Dataset
from brp.rates.order import Order
from brp.rates.snapshots import loaded_providers, read_order
from brp.warehouse.as_of import session_at
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse
from brp.warehouse.views import GRID_VIEWS

_PAIR = FX_SPOT.series


@dataclass(frozen=True)
class Inquiry:
    session: Session
    settings: Settings
    now: datetime
    """Freshness is judged at this time, which is `as_of` if that is given."""
    as_of: datetime | None = None

    def provider_id(self, name: str | None) -> str | None:
        """Check the name of a provider that a question asks for."""
        known = loaded_providers(self.session) if name else set()
        if name and name.strip().lower() not in known:
            raise UsageError(f"no rates have been loaded from {name}", f"Choose from {listed(sorted(known))}.")
        return name.strip().lower() if name else None

    def order(self, provider: str | None = None) -> Order:
        """Give the provider order or, if a question names a provider, an order of that one alone."""
        provider_id = self.provider_id(provider)
        return Order.of_only(provider_id) if provider_id else read_order(self.session)

    def require_fresh(self, what: str, stale_after: datetime, allow_stale: bool) -> None:
        if stale_after < self.now and not allow_stale:
            raise PlatformError(Code.RATE_STALE, f"{what} has been stale since {stale_after:%Y-%m-%d %H:%M} UTC")


@contextmanager
def inquiring(warehouse: Warehouse, settings: Settings, as_of: datetime | None = None) -> Iterator[Inquiry]:
    """Open the warehouse for reading. With `as_of`, first make sure that no later write can change that moment."""
    if as_of and not (isinstance(as_of, datetime) and as_of.tzinfo):
        raise UsageError(f"as_of {as_of} is not a datetime with a time zone", "Give it one, such as datetime.UTC.")
    if as_of:
        warehouse.close_moment(as_of)
    with warehouse.reading() as session:
        yield Inquiry(session_at(session, as_of), settings, as_of or settings.clock(), as_of)


@dataclass(frozen=True)
class Listing:
    view: str
    dated_by: str
    order: tuple[str, ...]


TABLES = {
    "fx_spot": Listing("market.v_fx_spot_history", "rate_date", (*_PAIR, "provider_id", "valid_at")),
    "fx_daily": Listing("market.v_fx_daily", "calendar_date", _PAIR),
    "fx_monthly": Listing("market.v_fx_monthly", "last_day", _PAIR),
    "fx_closes": Listing("market.v_fx_closes", "last_day", ("close_seq", *_PAIR)),
    **{
        name: Listing(each.view, "rate_date", (*each.curve, "tenor_months") if each.kind == "curve" else each.series)
        for name, each in DATASETS.items()
        if each is not FX_SPOT
    },
    **{
        view.removeprefix("market.v_"): Listing(view, "rate_date", (*DATASETS[name].curve, "tenor_months"))
        for name, view in GRID_VIEWS.items()
    },
}


def dataset_named(name: str) -> Dataset | None:
    """Find a dataset by its own name, or by its name under `brp show`."""
    wanted = name.strip().lower().replace("-", "_")
    return next((each for each in DATASETS.values() if wanted in (each.name, each.command)), None)


def table_query(name: str, first: date | None, last: date | None) -> tuple[str, Row]:
    """Give the query, and its values, for a table's rows between two dates."""
    dataset = dataset_named(name)
    if not (table := TABLES.get(dataset.name if dataset else name.strip().lower().replace("-", "_"))):
        raise UsageError(f"there is no table called {name}", f"Choose from {', '.join(TABLES)}.")
    require_range(first, last)
    sql = query("dated.between", view=table.view, dated_by=table.dated_by, order=", ".join(table.order))
    return sql, {"first_day": first or EARLIEST, "last_day": last or LATEST}


def dated_rows(
    inquiry: Inquiry, dataset: Dataset, on: date | None, history: bool = False
) -> tuple[list[str], list[Row]]:
    """Give a dated dataset's columns and rows: each series' newest, those that stand on a date, or all."""
    name = "dated.on_day" if on else "dated.history" if history else "dated.newest"
    sql = query(name, view=dataset.view, curve=", ".join(dataset.curve or dataset.series))
    return inquiry.session.table(sql, **({"day": _day(dataset, on)} if on else {}))


def _day(dataset: Dataset, on: date) -> date:
    """Give the date under which a day's rate is kept, which for an index is the end of its quarter."""
    if dataset.period != "quarter":
        return on
    month = (on.month + 2) // 3 * 3
    return date(on.year, month, monthrange(on.year, month)[1])
