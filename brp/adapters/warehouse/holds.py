"""Keeps suspect rows apart, and lets them in or discards them."""

from collections.abc import Iterable
from datetime import datetime

import polars as pl

from brp.adapters.warehouse.decisions import decide
from brp.adapters.warehouse.fx_snapshots import take_snapshot
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS
from brp.domain.datasets.dataset import Dataset
from brp.domain.errors import Code, PlatformError
from brp.domain.holds.cases import Case
from brp.domain.rows import Row
from brp.domain.terms import Signature
from brp.domain.transitions import Decision, require_allowed


def record(session: Session, dataset: Dataset, load_seq: int, cases: list[Case]) -> None:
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
