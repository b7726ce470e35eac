"""Keeps suspect rows apart, and lets them in or discards them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

import polars as pl

from blocks.warehouse.decisions import PLATFORM, Signature, decide
from blocks.warehouse.fx_snapshots import take_snapshot
from blocks.warehouse.provider_order import recorded_order
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.datasets.catalogue import DATASETS
from domain.datasets.dataset import Dataset
from domain.datasets.normalise import Batch
from domain.errors import Code, PlatformError
from domain.holds import cases
from domain.holds.limits import DEFAULTS
from domain.holds.quotes import lookup
from domain.holds.screening import Screen, screen_rows
from domain.rows import Row

_REMEMBERED = timedelta(days=366)
"""How long before a file a dismissed rate still casts doubt on its series."""


@dataclass(frozen=True)
class Screened:
    accepted: pl.DataFrame
    opened: list[Row] = field(default_factory=list)
    released: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)


def hold_suspects(
    session: Session,
    run: Row,
    batch: Batch,
    different: pl.DataFrame,
    standing: pl.DataFrame,
    limits: Mapping[str, Decimal | None],
) -> Screened:
    dataset = batch.dataset
    if dataset.name not in DEFAULTS or different.is_empty() or not (screen := _screen(session, run, batch, limits)):
        return Screened(different)
    old = f"{dataset.values[0]}_standing"
    different = different.with_columns(replaces=old if old in different.columns else None)
    verdict = screen_rows(screen, different, batch.rows, standing)
    accepted, held = verdict.rows.filter(~pl.col("is_held")), list(cases.cases(screen, verdict))

    stamp = {"load_seq": run["load_seq"]}
    logged = [{"hold_id": c.hold_id, "dataset": dataset.name, **stamp, **c.summary} for c in held if c.summary]
    session.append("holds", logged)
    if held:
        rows = pl.concat(c.rows.select(*dataset.stored, "is_suspect", hold_id=pl.lit(c.hold_id), **stamp) for c in held)
        session.append_frame(f"held_{dataset.name}", rows)
    rest = cases.rest_of_curves(screen, accepted, batch.rows)
    _admit(session, dataset, rest.join(standing, on=dataset.key, how="anti"))

    closed = sorted(set(cases.superseded(screen, accepted)) - {case.hold_id for case in held})
    normal = Signature(PLATFORM, f"run {run['run_id']} gave a normal rate", run["written_at"])
    agreeing = Signature(PLATFORM, f"{run['provider_id']} agrees, in run {run['run_id']}", run["written_at"])
    for hold_id in closed:
        decide(session, hold_id, "superseded", normal)
    for hold_id in verdict.confirmed:
        release(session, hold_id, agreeing)
    new = {case.hold_id for case in held if case.is_new}
    return Screened(accepted, [row for row in logged if row["hold_id"] in new], verdict.confirmed, closed)


def find(session: Session, hold_id: str) -> Row | None:
    return next(iter(session.rows(query("holds.one"), id=hold_id)), None)


def release(session: Session, hold_id: str, signed: Signature) -> Row:
    """The rows join the load that brought them, so a later version still wins. A superseded hold can be released."""
    hold = _require(session, hold_id, "open", "superseded")
    dataset = DATASETS[hold["dataset"]]
    same_key = " AND ".join(f"stored.{name} = held.{name}" for name in dataset.key)
    sql = query("holds.rows_of", table=dataset.name, stored=", ".join(dataset.stored), same_key=same_key)
    _admit(session, dataset, session.frame(sql, id=hold_id))
    decide(session, hold_id, "released", signed)
    if dataset.name == "fx_spot":
        take_snapshot(session, hold["provider_id"], signed.at)
    return hold


def dismiss(session: Session, hold_id: str, signed: Signature) -> Row:
    hold = _require(session, hold_id, "open")
    decide(session, hold_id, "dismissed", signed)
    return hold


def _require(session: Session, hold_id: str, *statuses: str) -> Row:
    if not (hold := find(session, hold_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no hold {hold_id}")
    if hold["status"] not in statuses:
        raise PlatformError(Code.ALREADY_DECIDED, f"hold {hold_id} is {hold['status']}")
    return hold


def _admit(session: Session, dataset: Dataset, rows: pl.DataFrame) -> None:
    session.append_numbered(dataset.name, "row_id", rows.select("load_seq", *dataset.stored))


def _screen(session: Session, run: Row, batch: Batch, limits: Mapping[str, Decimal | None]) -> Screen | None:
    """None if the dataset is empty, and so has nothing to judge by."""
    dataset, by_provider = batch.dataset, defaultdict(list)
    name = "holds.accepted_fx_spot" if dataset.name == "fx_spot" else "holds.accepted"
    for row in session.rows(query(name, table=dataset.name, series=", ".join(dataset.series))):
        by_provider[row["provider_id"]].append(row)
    if not (by_provider or session.value(query("holds.has_any"), dataset=dataset.name)):
        return None
    since = batch.rows.select(pl.min("fixing_at") - _REMEMBERED).item()
    held = session.frame(query("holds.unreleased", table=dataset.name), provider_id=run["provider_id"], since=since)
    accepted = {provider: lookup(dataset, rows) for provider, rows in by_provider.items()}
    return Screen(dataset, run["provider_id"], run["source_version"], accepted, recorded_order(session), held, limits)
