"""A hold's life: its rows are kept apart until a person or an independent provider releases or dismisses them."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import partial

import polars as pl

from brp.changes.approvals import PLATFORM, Decision, Signature, decide, require_allowed
from brp.changes.cases import Case
from brp.checks.effects import DatedServed, FxServed
from brp.checks.judging import A_YEAR
from brp.checks.limits import Policy
from brp.checks.screen import Cause, History, Screen, by_provider
from brp.checks.screening import Served
from brp.checks.witnesses import find_agreement, rows_to_withdraw
from brp.core.errors import Code, PlatformError
from brp.core.text import Row
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Dataset
from brp.rates.snapshots import read_legs, read_order, read_snapshots, take_snapshot
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_A_LONG_WEEKEND = timedelta(days=4)
_BEFORE_ANY_RATE = date(1900, 1, 1)


def record_holds(session: Session, dataset: Dataset, load_seq: int, cases: list[Case]) -> None:
    """Open the holds that are new, and add each case's rows to its hold."""
    if cases:
        entry = {"dataset": dataset.name, "load_seq": load_seq}
        session.append("holds", [entry | {"hold_id": case.hold_id} | case.summary for case in cases])
        session.append("hold_causes", [{"hold_id": c.hold_id, "cause": c.cause.value} for c in cases if c.is_new])
        rows = (c.rows.select("load_seq", *dataset.stored, "is_suspect", hold_id=pl.lit(c.hold_id)) for c in cases)
        session.append_frame(f"held_{dataset.name}", pl.concat(rows))


def numbered(session: Session, dataset: Dataset, rows: pl.DataFrame) -> pl.DataFrame:
    """Give rows their ids in order of time, so that the ids which a later file repeats make few ranges."""
    place = pl.col("fixing_at").rank("ordinal").cast(pl.Int64) - 1
    return rows.with_columns(row_id=session.next(dataset.name, "row_id") + place)


def admit(session: Session, dataset: Dataset, provider_id: str, rows: pl.DataFrame, signed: Signature) -> None:
    """Store rows under the loads that brought them, and derive the provider's FX rates afresh."""
    session.append_in_order(
        dataset.name, numbered(session, dataset, rows.select("load_seq", *dataset.stored)), "row_id"
    )
    if rows.height and dataset.kind == "spot":
        take_snapshot(session, provider_id, signed.at)


def find(session: Session, hold_id: str) -> Row | None:
    return next(iter(session.rows(query("holds.one"), id=hold_id)), None)


def require_releasable(session: Session, hold_id: str) -> Row:
    return _require(session, hold_id, "released")


def release(session: Session, hold_id: str, signed: Signature) -> Row:
    """Let a hold's rows in. They join the load that brought them, so a later version still wins."""
    hold = require_releasable(session, hold_id)
    dataset = DATASETS[hold["dataset"]]
    rows, version = read_rows(session, hold).filter("is_live"), ["load_seq", *dataset.key]
    if rows.height:
        # Some rows may be stored already: they joined their curve when its bad point was corrected.
        rows = rows.unique(version).join(read_stored_since(session, hold, rows), on=version, how="anti")
        admit(session, dataset, hold["provider_id"], rows, signed)
    decide(session, hold_id, "released", signed)
    return hold


def dismiss(session: Session, hold_id: str, signed: Signature) -> Row:
    hold = _require(session, hold_id, "dismissed")
    decide(session, hold_id, "dismissed", signed)
    return hold


def read_rows(session: Session, hold: Row) -> pl.DataFrame:
    """Read a hold's rows, oldest first. `is_live` is false for a row whose load has been retracted."""
    return session.frame(query("holds.rows_of", table=hold["dataset"]), id=hold["id"])


def read_stored_since(session: Session, hold: Row, rows: pl.DataFrame) -> pl.DataFrame:
    """Read every stored version of the provider's rates, from the first of a hold's rows on."""
    sql = query("holds.stored_since", table=hold["dataset"], stored=", ".join(DATASETS[hold["dataset"]].stored))
    return session.frame(sql, provider_id=hold["provider_id"], since=rows["fixing_at"].min())


def served_until(session: Session, datasets: Iterable[str]) -> dict[str, datetime]:
    """Give, for each open hold of some datasets, when the rate that is served in its place goes stale, if one is."""
    found = dict[str, datetime]()
    for dataset in (DATASETS[name] for name in set(datasets)):
        fields = ", ".join(dataset.curve or dataset.series)
        sql = query("holds.served_until", table=dataset.name, view=dataset.view, fields=fields)
        found |= dict(session.run(sql)[1])
    return found


def _require(session: Session, hold_id: str, decision: Decision) -> Row:
    if not (hold := find(session, hold_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no hold {hold_id}")
    require_allowed("hold", hold_id, hold["status"], decision)
    return hold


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
        sql = query("holds.date_before", table=dataset.name, series=", ".join(dataset.curve or dataset.series))
        since = session.value(sql, day=day) or day
    signed = session.rows(query("holds.signed_as_thinner"), dataset=dataset.name, provider_id=provider_id)
    return DatedServed(read_offers(session, dataset, since), {row["series"] for row in signed})


def read_offers(session: Session, dataset: Dataset, since: date = _BEFORE_ANY_RATE) -> pl.DataFrame:
    """Read the latest version of every provider's rates of a dated dataset."""
    columns = dict.fromkeys([*dataset.key, *dataset.series, *dataset.values, "rate_date", "valid_at", "stale_after"])
    sql = query("holds.offers", table=dataset.name, columns=", ".join(columns), key=", ".join(dataset.key))
    return session.frame(sql, since=since)


def release_agreed(session: Session, dataset: str, rows: pl.DataFrame, policy: Policy, now: datetime) -> list[Row]:
    """Release the open holds, near the times of a load's rows, that have a witness. One release may allow another."""
    first, last = rows.select(first=pl.min("valid_at"), last=pl.max("valid_at")).row(0)
    near = {"dataset": dataset, "first": first - _A_LONG_WEEKEND, "last": last + _A_LONG_WEEKEND}
    waiting = {hold["id"]: hold for hold in session.rows(query("holds.awaiting_witness"), **near)}
    released: list[Row] = []
    while True:
        count = len(released)
        for hold_id in list(waiting):
            if hold_id in waiting:
                released += _release_if_agreed(session, waiting[hold_id], waiting, policy, now)
        if len(released) == count:
            return released


def _release_if_agreed(
    session: Session, hold: Row, waiting: dict[str, Row], policy: Policy, now: datetime
) -> list[Row]:
    """Release a hold if it has a witness, and with it any held leg of the witness's that it bears out in turn."""
    screen = _screen_of(session, hold, read_rows(session, hold).filter("is_live"), policy, now)
    if not (agreement := find_agreement(screen)) or not _release(session, hold, screen, agreement.reason):
        return []
    released = [waiting.pop(hold["id"])]
    for leg in agreement.held_legs:
        other = waiting.get(leg["hold_id"])
        if other and other["valid_at"] == leg["valid_at"]:
            screen = _screen_of(session, other, read_rows(session, other).filter("is_live"), policy, now)
            if _release(session, other, screen, f"{hold['provider_id']} agrees, in run {hold['run_id']}"):
                released.append(waiting.pop(other["id"]))
    return released


def _release(session: Session, hold: Row, screen: Screen, reason: str) -> bool:
    """Release a hold, unless that would also move or shrink something that the witness has said nothing about."""
    agreed = set(screen.rows.filter("is_suspect").select(screen.dataset.series_key).rows())
    rows = screen.rows.unique(screen.dataset.key, keep="last")
    if any(doubt.rows for doubt in read_served(session, screen).doubts(screen, rows, agreed)):
        return False
    release(session, hold["id"], Signature(PLATFORM, reason, screen.now))
    return True


def reopen_unwitnessed(session: Session, run_ids: list[str], policy: Policy, now: datetime) -> list[Row]:
    """Reopen the holds that these retracted loads had released, unless another stored rate still agrees."""
    reopened = []
    for run_id in run_ids:
        for hold in session.rows(query("holds.released_by_run"), run_id=run_id):
            screen = _screen_of(session, hold, read_rows(session, hold), policy, now)
            if agreement := find_agreement(screen, among_held_too=False):
                decide(session, hold["id"], "released", Signature(PLATFORM, agreement.reason, now))
            elif _withdraw(session, hold, screen):
                reason = f"run {run_id}, which had agreed, was retracted"
                decide(session, hold["id"], "reopened", Signature(PLATFORM, reason, now))
                reopened.append(hold)
    return reopened


def _withdraw(session: Session, hold: Row, screen: Screen) -> bool:
    """Put a hold's stored rows back on hold, and say whether it still had any."""
    dataset = screen.dataset
    rows = rows_to_withdraw(screen, read_stored_since(session, hold, screen.rows))
    if rows.is_empty():
        return False
    session.append_frame(
        "withdrawn_rows", rows.select("row_id", dataset=pl.lit(dataset.name), hold_id=pl.lit(hold["id"]))
    )
    joining = rows.join(screen.rows, on=["load_seq", *dataset.key], how="anti")
    if joining.height:
        summary = {name: hold[name] for name in ("series", "rate_date", "valid_at", "held_value", "reason")}
        summary |= {"accepted_value": hold["accepted_value"] or hold["held_value"], "row_count": joining.height}
        case = Case(hold["id"], Cause(hold["cause"]), joining, summary, is_new=False)
        record_holds(session, dataset, joining.select(pl.max("load_seq")).item(), [case])
    if dataset.kind == "spot":
        take_snapshot(session, hold["provider_id"], screen.now)
    return True


def _screen_of(session: Session, hold: Row, rows: pl.DataFrame, policy: Policy, now: datetime) -> Screen:
    dataset, provider_id = DATASETS[hold["dataset"]], hold["provider_id"]
    unreleased = read_unreleased(session, dataset, provider_id, hold["valid_at"])
    return read_screen(session, dataset, provider_id, rows, unreleased, policy, now)
