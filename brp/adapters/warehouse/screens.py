"""Reads what the hold rules need to know about the rates that are already stored."""

from datetime import date, datetime, timedelta
from functools import partial

import polars as pl

from brp.adapters.warehouse.fx_snapshots import read_legs, read_snapshots
from brp.adapters.warehouse.provider_order import read_order
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import FX_SPOT
from brp.domain.datasets.dataset import Dataset
from brp.domain.holds.dated_effect import DatedServed
from brp.domain.holds.fx_effect import FxServed
from brp.domain.holds.history import History, by_provider
from brp.domain.holds.judging import A_YEAR
from brp.domain.holds.policy import Policy
from brp.domain.holds.screen import Screen
from brp.domain.holds.screening import Served

_A_LONG_WEEKEND = timedelta(days=4)
_BEFORE_ANY_RATE = date(1900, 1, 1)


def read_unreleased(session: Session, dataset: Dataset, provider_id: str, first_at: datetime) -> pl.DataFrame:
    """Read the rows of every open hold, and the provider's dismissed and superseded rows of the year before."""
    sql = query("holds.unreleased", table=dataset.name)
    return session.frame(sql, provider_id=provider_id, since=first_at - A_YEAR)


def read_screen(
    session: Session,
    dataset: Dataset,
    provider_id: str,
    rows: pl.DataFrame,
    unreleased: pl.DataFrame,
    policy: Policy,
    now: datetime,
) -> Screen:
    return Screen(
        dataset=dataset,
        provider_id=provider_id,
        rows=rows.with_row_index("row"),
        accepted=read_histories(session, dataset, rows),
        unreleased=unreleased,
        order=read_order(session),
        policy=policy,
        now=now,
        spots=read_histories(session, FX_SPOT, rows) if dataset.kind == "forward" else {},
    )


def read_histories(session: Session, dataset: Dataset, rows: pl.DataFrame) -> dict[str, History]:
    """Read each provider's newest rates, and those around the times of some rows.

    A load of today's rates looks only a few days back, so it takes no longer as the years pass.
    """
    columns = ["provider_id", "source", "run_id", "source_version", *dataset.series_key, "valid_at", *dataset.values]
    names = {"table": dataset.name, "series": ", ".join(dataset.series_key), "columns": ", ".join(columns)}
    newest = session.frame(query("holds.newest_fx_spot" if dataset is FX_SPOT else "holds.newest", **names))
    if newest.is_empty():
        return {}
    first, last = rows.select(first=pl.min("valid_at"), last=pl.max("valid_at")).row(0)
    is_history = newest.select(pl.max("valid_at")).item() - first > _A_LONG_WEEKEND
    reach = A_YEAR if is_history or dataset.period != "instant" else _A_LONG_WEEKEND
    times = {"first": first, "last": last, "earliest": first - reach, "latest": last + reach}
    around = session.frame(query("holds.around", **names), **times)
    newest = newest.join(around, on=["provider_id", *dataset.series_key, "valid_at"], how="anti")
    return by_provider(dataset, pl.concat([around, newest], how="vertical_relaxed"))


def read_served(session: Session, screen: Screen) -> Served:
    """Read what the dataset's view chooses from, as far as the screen's rows could change it."""
    dataset, provider_id = screen.dataset, screen.provider_id
    if dataset is FX_SPOT:
        return FxServed(read_snapshots(session), partial(read_legs, session, provider_id))
    since = _BEFORE_ANY_RATE  # An index is served with its whole history.
    if dataset.period != "quarter":
        day = screen.rows.select(pl.min("rate_date")).item()
        sql = query("orders.date_before", table=dataset.name, series=", ".join(dataset.curve or dataset.series))
        since = session.value(sql, day=day) or day
    signed = session.rows(query("holds.signed_as_thinner"), dataset=dataset.name, provider_id=provider_id)
    return DatedServed(read_offers(session, dataset, since), {row["series"] for row in signed})


def read_offers(session: Session, dataset: Dataset, since: date = _BEFORE_ANY_RATE) -> pl.DataFrame:
    """Read the latest version of every provider's rates of a dated dataset."""
    columns = dict.fromkeys([*dataset.key, *dataset.series, *dataset.values, "rate_date", "valid_at", "stale_after"])
    sql = query("orders.offers", table=dataset.name, columns=", ".join(columns), key=", ".join(dataset.key))
    return session.frame(sql, since=since)
