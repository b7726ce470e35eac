"""A hold's life: its rows are kept apart until a person or an independent provider releases or dismisses them."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import cache, partial

import polars as pl

from brp.changes.cases import Case, superseded
from brp.changes.ledger import PLATFORM, Hold, Signature, decide, require_status, waiting_proposals
from brp.changes.policy import Policy
from brp.checks.limits import Tolerances
from brp.checks.measure import MOST_HISTORY
from brp.checks.repeats import INTRADAY_LOOK_BACK
from brp.checks.screen import A_YEAR, RECENT, Cause, History, Screen, by_provider
from brp.checks.screening import Served
from brp.checks.served import DatedServed, FxServed
from brp.checks.witnesses import find_agreement, rows_to_withdraw
from brp.core.errors import Code, PlatformError
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import TIMES, Dataset
from brp.rates.snapshots import read_legs, read_order, read_snapshots, take_snapshot
from brp.rates.stored import withdraw_misread
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_A_LONG_WEEKEND = timedelta(days=4)
_BEFORE_ANY_RATE = date(1900, 1, 1)


def _read(session: Session, name: str, **values: object) -> list[Hold]:
    return [Hold(**row) for row in session.rows(query(f"holds.{name}"), **values)]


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


def find(session: Session, hold_id: str) -> Hold | None:
    return next(iter(_read(session, "one", id=hold_id)), None)


def open_holds_of(session: Session, run_id: str) -> list[Hold]:
    return [hold for hold in _read(session, "of_run", run_id=run_id) if hold.status == "open"]


def find_all(session: Session, ids: Iterable[str], *statuses: str) -> list[Hold]:
    """Find holds that must have certain statuses. A load's id stands for its open holds, or else its others."""
    found = []
    for id_ in ids:
        of_run = [each for each in _read(session, "of_run", run_id=id_) if each.status in statuses]
        holds = [hold] if (hold := find(session, id_)) else [each for each in of_run if each.status == "open"] or of_run
        if not holds:
            raise PlatformError(Code.ID_NOT_FOUND, f"there is no hold {id_}, and no load of that id has one open")
        for each in holds:
            require_status("hold", each.id, each.status, *statuses)
        found += holds
    return list({hold.id: hold for hold in found}.values())


def release(
    session: Session, hold: Hold, signed: Signature, tolerances: Tolerances, witnesses: Iterable[str] = ()
) -> list[str]:
    """Let a hold's rows in, and give the other holds that this closes. `witnesses` are the loads that agree.

    The rows join the load that brought them, so a later version still wins.
    """
    dataset, closed = DATASETS[hold.dataset], []
    rows, version = read_rows(session, hold).filter("is_live"), ["load_seq", *dataset.key]
    if rows.height and hold.cause == Cause.UNAPPROVED:  # The load only waited, and now does what it would have done.
        closed = close_superseded(
            session, _screen_of(session, hold, rows, tolerances, signed.at), rows, hold.run_id, [hold.id]
        )
        withdraw_misread(session, dataset, rows["load_seq"][0], rows)
    if rows.height:
        # Some rows may be stored already: they joined their curve when its bad point was corrected.
        rows = rows.unique(version).join(read_stored_since(session, hold, rows), on=version, how="anti")
        session.append_in_order(
            dataset.name, numbered(session, dataset, rows.select("load_seq", *dataset.stored)), "row_id"
        )
    if rows.height and dataset is FX_SPOT:
        take_snapshot(session, hold.provider_id, signed.at)
    _record_release(session, hold.id, signed, witnesses)
    return closed


def close_superseded(
    session: Session, screen: Screen, accepted: pl.DataFrame, run_id: str, but: Iterable[str]
) -> list[str]:
    """Close the provider's holds that a load's accepted rows settle, except some, and give their ids."""
    closed = sorted(set(superseded(screen, accepted)) - set(but))
    for hold_id in closed:
        decide(session, hold_id, "superseded", Signature(PLATFORM, f"run {run_id} gave a normal rate", screen.now))
    return closed


def release_borne_out(session: Session, screen: Screen, hold_ids: Iterable[str], run_id: str) -> list[Hold]:
    """Release the holds for surprising rates at whose level their own provider's next load has stayed."""
    released = list(filter(None, (find(session, hold_id) for hold_id in hold_ids)))
    signed = Signature(PLATFORM, f"{screen.provider_id}'s next rate stays at this level, in run {run_id}", screen.now)
    for hold in released:
        release(session, hold, signed, screen.tolerances, [run_id])
    return released


def _record_release(session: Session, hold_id: str, signed: Signature, witnesses: Iterable[str]) -> None:
    link = {"hold_id": hold_id, "decision_seq": decide(session, hold_id, "released", signed)}
    session.append("hold_witnesses", [link | {"run_id": run_id} for run_id in sorted(witnesses)])


def read_rows(session: Session, hold: Hold) -> pl.DataFrame:
    """Read a hold's rows, oldest first. `is_live` is false for a row whose load has been retracted."""
    return session.frame(query("holds.rows_of", table=hold.dataset), id=hold.id)


def read_stored_since(session: Session, hold: Hold, rows: pl.DataFrame) -> pl.DataFrame:
    """Read every stored version of the provider's rates, from the first of a hold's rows on."""
    sql = query("holds.stored_since", table=hold.dataset, stored=", ".join(DATASETS[hold.dataset].stored))
    return session.frame(sql, provider_id=hold.provider_id, since=rows["fixing_at"].min())


def served_until(session: Session, datasets: Iterable[str]) -> dict[str, datetime]:
    """Give, for each open hold of some datasets, when the rate that is served in its place goes stale, if one is."""
    found = dict[str, datetime]()
    for dataset in (DATASETS[name] for name in set(datasets)):
        fields = ", ".join(dataset.curve or dataset.series)
        sql = query("holds.served_until", table=dataset.name, view=dataset.view, fields=fields)
        found |= dict(session.run(sql)[1])
    return found


def read_unreleased(session: Session, dataset: Dataset, provider_id: str, first_at: datetime) -> pl.DataFrame:
    """Read the rows of every open hold, and the provider's dismissed and superseded rows of the year before."""
    sql = query("holds.unreleased", table=dataset.name)
    rows = session.frame(sql, provider_id=provider_id, since=first_at - A_YEAR)
    proposed = [id_ for each in (waiting_proposals(session) if rows.height else ()) for id_ in each.subject_ids]
    return rows.with_columns(is_proposed=pl.col("hold_id").is_in(pl.Series(proposed, dtype=pl.String).implode()))


def read_screen(
    session: Session,
    dataset: Dataset,
    provider_id: str,
    rows: pl.DataFrame,
    unreleased: pl.DataFrame,
    tolerances: Tolerances,
    now: datetime,
    is_intraday: bool = False,
) -> Screen:
    look_back = (INTRADAY_LOOK_BACK if is_intraday else RECENT) if dataset is FX_SPOT else timedelta(0)
    return Screen(
        dataset=dataset,
        provider_id=provider_id,
        rows=rows.with_row_index("row"),
        accepted=read_histories(session, dataset, rows, look_back),
        unreleased=unreleased,
        order=read_order(session),
        tolerances=tolerances,
        now=now,
        spots=read_histories(session, FX_SPOT, rows) if dataset.kind == "forward" else {},
        is_intraday=is_intraday,
        read_past=cache(partial(_read_past, session, dataset, provider_id, is_intraday)),
    )


def _read_past(
    session: Session, dataset: Dataset, provider_id: str, is_intraday: bool, before: datetime
) -> pl.DataFrame:
    step, reach = ("fixing_at", _A_LONG_WEEKEND) if is_intraday else ("rate_date", A_YEAR)
    sql = query(
        "holds.past", table=dataset.name, series=", ".join(dataset.series_key), value=dataset.values[0], step=step
    )
    times = {"earliest": before - reach, "before": before}
    return session.frame(sql, provider_id=provider_id, is_daily=not is_intraday, most=MOST_HISTORY, **times)


def read_histories(
    session: Session, dataset: Dataset, rows: pl.DataFrame, look_back: timedelta = timedelta(0)
) -> dict[str, History]:
    """Read each provider's newest rates, and those from a `look_back` before some rows until just after them.

    A load of today's rates looks only a few days back, so it takes no longer as the years pass.
    """
    columns = ["provider_id", "is_fetched", "run_id", "source_version", *dataset.series_key, *TIMES, *dataset.values]
    names = {"table": dataset.name, "series": ", ".join(dataset.series_key), "columns": ", ".join(columns)}
    newest = session.frame(query("holds.newest_fx_spot" if dataset is FX_SPOT else "holds.newest", **names))
    if newest.is_empty():
        return {}
    first, last = rows.select(first=pl.min("valid_at"), last=pl.max("valid_at")).row(0)
    is_history = newest.select(pl.max("valid_at")).item() - first > _A_LONG_WEEKEND
    reach = A_YEAR if is_history or dataset.period != "instant" else _A_LONG_WEEKEND
    times = {"first": first - look_back, "last": last, "earliest": first - look_back - reach, "latest": last + reach}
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


def release_agreed(session: Session, dataset: str, rows: pl.DataFrame, policy: Policy, now: datetime) -> list[Hold]:
    """Release the open holds, near the times of a load's rows, that have a witness. One release may allow another.

    Under the second-person rule, a hold with a rate that came by hand is left for two people.
    """
    first, last = rows.select(first=pl.min("valid_at"), last=pl.max("valid_at")).row(0)
    near = {"dataset": dataset, "first": first - _A_LONG_WEEKEND, "last": last + _A_LONG_WEEKEND}
    waiting = {hold.id: hold for hold in _read(session, "awaiting_witness", **near)}
    if policy.guards(is_fetched=False):
        waiting = {
            id_: hold for id_, hold in waiting.items() if read_rows(session, hold).filter("is_live")["is_fetched"].all()
        }
    released, tolerances = list[Hold](), policy.tolerances
    while True:
        count = len(released)
        for hold_id in list(waiting):
            if hold_id in waiting:
                released += _release_if_agreed(session, waiting[hold_id], waiting, tolerances, now)
        if len(released) == count:
            return released


def _release_if_agreed(
    session: Session, hold: Hold, waiting: dict[str, Hold], tolerances: Tolerances, now: datetime
) -> list[Hold]:
    """Release a hold if it has a witness, and with it any held leg of the witness's that it bears out in turn."""
    screen = _screen_of(session, hold, read_rows(session, hold).filter("is_live"), tolerances, now)
    if not (agreement := find_agreement(screen, Cause(hold.cause))) or not _release(
        session, hold, screen, agreement.providers, agreement.run_ids
    ):
        return []
    released = [waiting.pop(hold.id)]
    for leg in agreement.held_legs:
        other = waiting.get(leg["hold_id"])
        if other and other.valid_at == leg["valid_at"] and screen.rows["is_fetched"].all():
            of_leg = _screen_of(session, other, read_rows(session, other).filter("is_live"), tolerances, now)
            if _release(session, other, of_leg, [hold.provider_id], [hold.run_id]):
                released.append(waiting.pop(other.id))
    return released


def _release(session: Session, hold: Hold, screen: Screen, providers: list[str], run_ids: list[str]) -> bool:
    """Release a hold, unless that would also move or shrink something that the witness has said nothing about."""
    agreed = set(screen.rows.filter("is_suspect").select(screen.dataset.series_key).rows())
    rows = screen.rows.unique(screen.dataset.key, keep="last")
    if any(doubt.rows for doubt in read_served(session, screen).doubts(screen, rows, agreed)):
        return False
    release(session, hold, _agreed(providers, run_ids, screen.now), screen.tolerances, run_ids)
    return True


def _agreed(providers: list[str], run_ids: list[str], now: datetime) -> Signature:
    return Signature(PLATFORM, f"{', '.join(providers)} agrees, in run {', '.join(run_ids)}", now)


def reopen_unwitnessed(session: Session, run_ids: list[str], tolerances: Tolerances, now: datetime) -> list[Hold]:
    """Reopen the holds that these retracted loads had released, unless another stored rate still agrees."""
    reopened = []
    for run_id in run_ids:
        for hold in _read(session, "released_by_run", run_id=run_id):
            screen = _screen_of(session, hold, read_rows(session, hold), tolerances, now)
            if agreement := find_agreement(screen, Cause(hold.cause), among_held_too=False):
                _record_release(
                    session, hold.id, _agreed(agreement.providers, agreement.run_ids, now), agreement.run_ids
                )
            elif _withdraw(session, hold, screen):
                reason = f"run {run_id}, which had agreed, was retracted"
                decide(session, hold.id, "reopened", Signature(PLATFORM, reason, now))
                reopened.append(hold)
    return reopened


def _withdraw(session: Session, hold: Hold, screen: Screen) -> bool:
    """Put a hold's stored rows back on hold, and say whether it still had any."""
    dataset = screen.dataset
    rows = rows_to_withdraw(screen, read_stored_since(session, hold, screen.rows))
    if rows.is_empty():
        return False
    session.append_frame("withdrawn_rows", rows.select("row_id", dataset=pl.lit(dataset.name), hold_id=pl.lit(hold.id)))
    joining = rows.join(screen.rows, on=["load_seq", *dataset.key], how="anti")
    if joining.height:
        summary = {name: getattr(hold, name) for name in ("series", "rate_date", "valid_at", "held_value", "reason")}
        summary |= {"accepted_value": hold.accepted_value or hold.held_value, "row_count": joining.height}
        case = Case(hold.id, Cause(hold.cause), joining, summary, is_new=False)
        record_holds(session, dataset, joining.select(pl.max("load_seq")).item(), [case])
    if dataset.kind == "spot":
        take_snapshot(session, hold.provider_id, screen.now)
    return True


def _screen_of(session: Session, hold: Hold, rows: pl.DataFrame, tolerances: Tolerances, now: datetime) -> Screen:
    dataset, provider_id = DATASETS[hold.dataset], hold.provider_id
    unreleased = read_unreleased(session, dataset, provider_id, hold.valid_at)
    return read_screen(session, dataset, provider_id, rows, unreleased, tolerances, now)
