"""Gathers a load's held rows into holds, one for each series or curve, and finds the earlier holds that it closes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import zip_longest
from secrets import token_hex

import polars as pl

from brp.checks.screen import Cause, Doubt, Screen, time_of
from brp.checks.screening import Verdict
from brp.checks.witnesses import agrees, follows_on
from brp.core.text import Row, counted
from brp.datasets.catalogue import series_name
from brp.datasets.dataset import Dataset, Point, figure

_FAULTS_NAMED = 3
_A_WEEK = timedelta(days=7)


@dataclass(frozen=True)
class Case:
    """Rows for one hold."""

    hold_id: str
    cause: Cause
    rows: pl.DataFrame
    summary: Row
    """The hold's entry in the log of holds."""
    is_new: bool


def cases(screen: Screen, verdict: Verdict, is_fetched: bool) -> Iterator[Case]:
    """Make a hold for each series or curve. Rates that follow on from an open hold's join it, with no new alert."""
    dataset = screen.dataset
    for rows in not_held_before(dataset, verdict.held, screen.own_held).partition_by(
        dataset.curve or dataset.series_key
    ):
        faults = _faults(screen, rows, verdict)
        (named, doubt), *others = faults
        joined = _hold_to_join(screen, named, doubt.cause, is_fetched)
        if joined and _has_new_faults(screen, joined, faults, verdict):
            joined = None
        if joined:
            rows = rows.join(screen.own_held.filter(hold_id=joined), on=["load_seq", *dataset.key], how="anti")
        more = [f"and {counted(len(rest), 'more fault')}"] if (rest := others[_FAULTS_NAMED:]) else []
        thin = [f"it {verdict.thin[named['row']].because}"] if named["row"] in verdict.thin else []
        reason = "; ".join([*(_reason(dataset, *each) for each in faults[: _FAULTS_NAMED + 1]), *more, *thin])
        summary = _summarise(dataset, named, doubt, rows.height) | {"reason": reason}
        yield Case(joined or token_hex(4), doubt.cause, rows, summary, is_new=not joined)


def _faults(screen: Screen, rows: pl.DataFrame, verdict: Verdict) -> list[tuple[Row, Doubt]]:
    """List a hold's faults, each by its newest row, so that whoever releases the hold knows all that they let in.

    The hardest to release comes first and gives the hold its cause. Among equals, the furthest off comes first.
    """
    dataset, value, faults = screen.dataset, screen.dataset.values[0], list[tuple[Row, Doubt]]()
    for series, suspects in (
        rows.filter("is_suspect").sort("valid_at").group_by(dataset.series_key, maintain_order=True)
    ):
        limit, found = screen.limit(series), suspects.to_dicts()
        for row, following in zip_longest(found, found[1:]):
            doubt = verdict.doubts[row["row"]]
            if following and verdict.doubts[following["row"]].cause is doubt.cause:
                earlier, later = (Point(each["valid_at"], each[value]) for each in (row, following))
                is_one_doubt = verdict.doubts[following["row"]] is doubt
                if is_one_doubt or (
                    limit and follows_on(limit, doubt.cause, earlier, later) and later.at - earlier.at <= _A_WEEK
                ):
                    continue
            if doubt.cause is not Cause.THINNER or all(each is not doubt for _, each in faults):
                faults.append((row, doubt))
    return sorted(
        faults,
        key=lambda each: (list(Cause).index(each[1].cause), -abs(each[0][value] - (each[1].accepted_value or 0))),
    )


def repeated(screen: Screen, verdict: Verdict) -> list[Row]:
    """List the earlier holds whose values this load brought again, and which therefore raise nothing new."""
    same = [*screen.dataset.key, *screen.dataset.values]
    new = not_held_before(screen.dataset, verdict.held, screen.own_held)
    again = verdict.held.join(new, on="row", how="anti")
    earlier = screen.own_held.join(again, on=same, how="semi", nulls_equal=True)
    return earlier.unique("hold_id", maintain_order=True).select("hold_id", "status", "run_id").to_dicts()


def awaiting_approval(screen: Screen, rows: pl.DataFrame) -> Iterator[Case]:
    """Make one hold of all the rows that wait for a second person, unless they are waiting already."""
    waiting = screen.unreleased.filter(provider_id=screen.provider_id, status="open", cause=Cause.UNAPPROVED.value)
    rows = not_held_before(screen.dataset, rows, waiting).with_columns(is_suspect=True)
    if rows.height:
        newest = rows.sort("valid_at").row(-1, named=True)
        replacing = f" in place of {figure(newest['replaces'])}" if newest["replaces"] is not None else ""
        others = f", with {counted(rows.height - 1, 'other rate')}," if rows.height > 1 else ""
        because = f"came by hand under the name {screen.provider_id}{replacing}{others} and needs approval"
        summary = _summarise(screen.dataset, newest, Doubt(Cause.UNAPPROVED, [], because), rows.height)
        yield Case(token_hex(4), Cause.UNAPPROVED, rows, summary, is_new=True)


def _summarise(dataset: Dataset, row: Row, doubt: Doubt, row_count: int) -> Row:
    """Describe a hold by one of its suspect rows."""
    value = row[dataset.values[0]]
    return {
        "series": series_name(dataset, [row[field] for field in dataset.curve or dataset.series]),
        "rate_date": row["rate_date"],
        "valid_at": row["valid_at"],
        "held_value": value,
        "accepted_value": value if doubt.accepted_value is None else round(doubt.accepted_value, 8),
        "reason": _reason(dataset, row, doubt),
        "row_count": row_count,
    }


def _reason(dataset: Dataset, row: Row, doubt: Doubt) -> str:
    name = series_name(dataset, [row[field] for field in dataset.series])
    return f"{name} {figure(row[dataset.values[0]])} for {time_of(row)} {doubt.because}"


def _has_new_faults(screen: Screen, hold_id: str, faults: list[tuple[Row, Doubt]], verdict: Verdict) -> bool:
    """Say whether joining a hold would add a fault that its reason does not show."""
    key, earlier = screen.dataset.series_key, screen.own_held.filter("is_suspect", hold_id=hold_id)
    if earlier["cause"][0] == Cause.THINNER:
        return any(doubt.cause is not Cause.THINNER for _, doubt in faults)
    series = [tuple(row[name] for name in key) for row, _ in faults]
    is_thin = any(row["row"] in verdict.thin for row, _ in faults)
    return is_thin or len(set(series)) < len(series) or not set(series) <= set(earlier.select(key).rows())


def not_held_before(dataset: Dataset, rows: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """Leave out values that were held before, which raise nothing new. A curve with anything new in it stays whole."""
    if rows.is_empty() or earlier.is_empty():
        return rows
    new = rows.join(earlier, on=[*dataset.key, *dataset.values], how="anti", nulls_equal=True)
    return rows.join(new, on=dataset.held_together, how="semi", maintain_order="left")


def superseded(screen: Screen, accepted: pl.DataFrame) -> list[str]:
    """Find the provider's open holds of which every rate is now replaced, or is overtaken by a normal one.

    A later rate only says that the feed is normal again. It does not settle a hold on older history, or a correction
    that waits for approval.
    """
    dataset, key = screen.dataset, screen.dataset.series_key
    held = screen.unreleased.filter("is_suspect", status="open", provider_id=screen.provider_id)
    if held.is_empty():
        return []
    newest_before = held.select(*key, stored_at="valid_at").clear()
    if history := screen.accepted.get(screen.provider_id):
        newest_before = history.rows.group_by(key).agg(stored_at=pl.max("valid_at"))
    held = (
        held.join(accepted.select(*dataset.key, is_replaced=True), on=dataset.key, how="left")
        .join(accepted.group_by(key).agg(accepted_at=pl.max("valid_at")), on=key, how="left")
        .join(newest_before, on=key, how="left")
    )
    was_newest = (pl.max("valid_at").over("hold_id", *key) > pl.col("stored_at")).fill_null(True)
    is_overtaken = was_newest & (pl.col("accepted_at") > pl.col("valid_at")) & (pl.col("cause") != Cause.UNAPPROVED)
    is_settled = (pl.col("is_replaced") | is_overtaken).fill_null(False)
    return sorted(set(held.filter(is_settled.all().over("hold_id"))["hold_id"]))


def _hold_to_join(screen: Screen, row: Row, cause: Cause, is_fetched: bool) -> str | None:
    """Find the open hold on the same series, for the same cause, from whose last rate this one follows on.

    The approver of a release signs for the level that was proposed. So once someone has proposed it, a hold takes only
    fetched rates that stay at that level.
    """
    dataset, value = screen.dataset, screen.dataset.values[0]
    series = {name: row[name] for name in dataset.series_key}
    same = {name: row[name] for name in dataset.curve} if cause is Cause.THINNER and dataset.curve else series
    earlier = screen.own_held.filter("is_suspect", status="open", cause=cause.value, **same)
    if earlier.is_empty():
        return None
    last, limit = earlier.row(-1, named=True), screen.limit(tuple(series.values()))
    new, old = Point(row["valid_at"], row[value]), Point(last["valid_at"], last[value])
    if last["is_proposed"]:
        level = Point(row["valid_at"], earlier[value][0])
        if not (is_fetched and same is series and limit and agrees(limit, cause, new, level, None)):
            return None
    is_another_version = last["fixing_at"] == row["fixing_at"] and old != new and same is series
    is_apart = same is series and limit and (not follows_on(limit, cause, old, new) or limit.steps(new.at, old.at) > 20)
    accepted = (each.point.at for each in screen.own_rates(tuple(series.values()), old.at))
    is_interrupted = old.at != new.at and any(at >= old.at for at in accepted)
    return None if is_another_version or is_apart or is_interrupted else str(last["hold_id"])
