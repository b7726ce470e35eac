"""Sorts a load's rows into accepted and held: first by each rate's neighbours, then by what the load would serve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache
from statistics import median

import polars as pl

from brp.checks.effects import DatedServed, FxServed
from brp.checks.judging import A_YEAR, far_corrections, far_rates
from brp.checks.limits import CURRENT_FOR, fx_objection, limit_for
from brp.checks.screen import Cause, Doubt, Screen, Series, years
from brp.core.text import Row
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.dataset import AGREEMENT, Dataset, Point, figure

Served = FxServed | DatedServed

_QUARTERS_IN_A_YEAR = 4
_NARROW_SPREAD = 0.005
"""A side that is within this share of its mid needs no closer look."""
_WIDEST_SPREAD = 0.1
_MOST_CARRY = Decimal(1)
"""The largest share of spot that points can come to in a year, when their pip is unknown."""


@dataclass(frozen=True)
class Verdict:
    accepted: pl.DataFrame
    held: pl.DataFrame
    """A row that is not `is_suspect` is held with the rest of its curve."""
    doubts: dict[int, Doubt]
    """The first doubt about each suspect row, by its number."""
    awaiting: pl.DataFrame
    """Rows that pass every rule, and wait for a second person."""
    thin: dict[int, Doubt]
    """The rows that are held for another cause, and whose curves also lack tenors."""


def screen_rows(screen: Screen, served: Served, is_typed: bool, is_download: bool, must_wait: bool = False) -> Verdict:
    """Judge the rows. With `must_wait`, those that pass wait for a second person."""
    doubts: dict[int, Doubt] = {}
    _add(doubts, _dismissed(screen, is_download))
    _add(doubts, inconsistencies(screen))
    _add(doubts, far_corrections(screen))
    _add(doubts, far_rates(screen, is_typed))
    accepted, held = _judge_effect(screen, served, screen.rows, doubts)
    accepted, awaiting = (accepted.clear(), accepted) if must_wait else (accepted, accepted.clear())
    return Verdict(accepted, held, doubts, awaiting, _also_thin(screen, served, doubts))


def _also_thin(screen: Screen, served: Served, doubts: dict[int, Doubt]) -> dict[int, Doubt]:
    others = {row for row, doubt in doubts.items() if doubt.cause is not Cause.THINNER}
    if not (others and screen.dataset.curve):
        return {}
    thin = (doubt for doubt in served.doubts(screen, screen.rows) if doubt.cause is Cause.THINNER)
    return {row: doubt for doubt in thin for row in doubt.rows if row in others}


def _judge_effect(
    screen: Screen, served: Served, rows: pl.DataFrame, doubts: dict[int, Doubt]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split rows into accepted and held. Holding some changes what the rest would serve, so this goes round again."""
    while True:
        marked = rows.with_columns(is_suspect=pl.col("row").is_in(list(doubts)))
        accepted, held = marked, marked.clear()
        if doubts:
            is_held = marked.select(pl.col("is_suspect").any().over(screen.dataset.held_together)).to_series()
            accepted, held = marked.filter(~is_held), marked.filter(is_held)
        if accepted.is_empty() or not _add(doubts, served.doubts(screen, accepted)):
            return accepted, held


def with_rest_of_curves(
    dataset: Dataset, rows: pl.DataFrame, held: pl.DataFrame, replacing: list[pl.DataFrame]
) -> pl.DataFrame:
    """Add the points of the same curves that earlier files left on hold, so that each curve is judged whole.

    `held` has the provider's held rows. A point that one of the `replacing` frames has is not added, and
    nor is one that a person has dismissed.
    """
    if not dataset.curve or held.is_empty():
        return rows
    rest = held.filter(pl.col("cause") != Cause.UNAPPROVED).unique(dataset.key, keep="last")
    rest = rest.filter(pl.col("status") != "dismissed", ~pl.col("is_suspect") | (pl.col("status") == "open"))
    rest = rest.join(rows, on=dataset.held_together, how="semi")
    for frame in replacing:
        rest = rest.join(frame, on=dataset.key, how="anti")
    return pl.concat([rows, rest.select("load_seq", *dataset.stored)], how="diagonal_relaxed")


def _dismissed(screen: Screen, is_download: bool) -> Iterator[Doubt]:
    """Doubt a curve whose bad point was never replaced, and a dismissed value that a download brings again."""
    dataset, rows = screen.dataset, screen.rows
    settled = screen.own_held.filter(pl.col("status") != "open", pl.col("cause") != Cause.THINNER)
    settled = settled.filter(pl.col("is_suspect") | (pl.col("status") == "dismissed"))
    if settled.is_empty():
        return
    if is_download:
        same = [*dataset.key, *dataset.values]
        again = rows.join(settled.filter("is_suspect", status="dismissed"), on=same, how="semi", nulls_equal=True)
        yield Doubt(Cause.DISMISSED, again["row"].to_list(), "was dismissed before")
    if dataset.curve:
        stored = [history.rows for name, history in screen.accepted.items() if name == screen.provider_id]
        for replacing in (rows, *stored):
            settled = settled.join(replacing, on=[*dataset.series, "valid_at"], how="anti")
        holed = rows.join(settled, on=dataset.held_together, how="semi")
        yield Doubt(Cause.THINNER, holed["row"].to_list(), "is of a curve whose held points have not all been replaced")


def _add(doubts: dict[int, Doubt], found: Iterable[Doubt]) -> bool:
    """Note the first doubt about each row, and say whether any row is newly doubted."""
    count = len(doubts)
    for doubt in found:
        for row in doubt.rows:
            doubts.setdefault(row, doubt)
    return len(doubts) > count


def inconsistencies(screen: Screen) -> Iterator[Doubt]:
    check = {"spot": _sides, "forward": _forwards, "index": _stated_changes}.get(screen.dataset.kind)
    for row, because in check(screen) if check else ():
        yield Doubt(Cause.INCONSISTENT, [row], because)


def _sides(screen: Screen) -> Iterator[tuple[int, str]]:
    """Find a bid or an ask that lies further from its mid than the rate may move in a day.

    Such a spread passes if it is even, as a bank's spread for cash is, or if the provider's last one was as wide.
    """
    mid, bid, ask = (pl.col(name).cast(pl.Float64) for name in ("mid_rate", "bid_rate", "ask_rate"))
    gaps = {"below": 1 - bid / mid, "above": ask / mid - 1}
    rows = screen.rows.with_columns(**gaps).filter(pl.max_horizontal(*gaps) > _NARROW_SPREAD)
    for row in rows.iter_rows(named=True):
        pair = row["base_currency"], row["quote_currency"]
        if not (limit := screen.limit(pair)):
            continue
        most, below, above = float(limit.one_step), row["below"] or 0, row["above"] or 0
        past = [each.legs[0] for each in screen.own_rates(pair, row["valid_at"]) if len(each.legs) == 1]
        widths = [_widest_side(each) for each in past if each["bid_rate"] or each["ask_rate"]]
        usual = max(widths) if widths else min(below, above, _WIDEST_SPREAD)
        if max(below, above) - usual > most:
            side, value = ("a bid", row["bid_rate"]) if below > above else ("an ask", row["ask_rate"])
            yield row["row"], f"has {side} of {figure(value)}, which is {max(below, above):.1%} away"


def _widest_side(row: Row) -> float:
    return max(abs(float(side / row["mid_rate"]) - 1) for side in (row["bid_rate"], row["ask_rate"]) if side)


def _forwards(screen: Screen) -> Iterator[tuple[int, str]]:
    @cache
    def spot_at(pair: Series, at: datetime) -> Point | None:
        spot = screen.spot(pair, at)
        return spot if spot and abs(spot.at - at) <= A_YEAR else None

    for curve in screen.rows.partition_by(screen.dataset.held_together):
        rows = curve.to_dicts()
        pair = rows[0]["base_currency"], rows[0]["quote_currency"]
        if limit_for(screen.dataset, pair, screen.tolerances.limits):
            spot = spot_at(pair, rows[0]["valid_at"])
            for row in rows:
                if because := _pip_objection(screen, row, spot) or _outright_objection(screen, row, spot, rows):
                    yield row["row"], because


def _pip_objection(screen: Screen, row: Row, spot: Point | None) -> str | None:
    """Say why points and pip together cannot be right: they pass the whole spot rate, or the pip has changed."""
    if row["pip_size"] is None:
        return None
    if spot and abs(_premium(row)) >= spot.value:
        return f"would take the outright from a spot of {figure(spot.value)} to {figure(spot.value + _premium(row))}"
    series = _series(row)
    for before in screen.own_rates(series, row["valid_at"]):
        old_pip, limit = before.legs[0]["pip_size"], screen.limit(series)
        if limit and old_pip not in (None, row["pip_size"]):
            old = Point(before.point.at, before.point.value * old_pip / row["pip_size"])
            if limit.is_far(Point(row["valid_at"], row["forward_points"]), old):
                return f"has a pip of {figure(row['pip_size'])}, where the accepted one is {figure(old_pip)}"
    return None


def _outright_objection(screen: Screen, row: Row, spot: Point | None, curve: list[Row]) -> str | None:
    """Say why a stated outright does not fit spot or, with no spot, its past, its curve or its pair's range."""
    if row["outright_rate"] is None:
        return None
    pair, at = _series(row)[:2], row["valid_at"]
    limit = limit_for(FX_SPOT, pair, screen.tolerances.limits) or FX_SPOT.limit
    has_outright = f"has an outright of {figure(row['outright_rate'])}"
    implied = Point(at, row["outright_rate"] - _premium(row))
    past = [each.legs[0] for each in screen.own_rates(_series(row), at) if each.legs[0]["outright_rate"]]
    if past and all(limit.is_far(Point(at, row["outright_rate"]), _outright(each)) for each in past) and not spot:
        return f"{has_outright}, which is {limit.describe(Point(at, row['outright_rate']), _outright(past[0]))}"
    if row["pip_size"] is None:  # The points cannot be taken off, so allow for any carry.
        limit = limit.times(1 + _MOST_CARRY * years(row["tenor"]) / limit.one_step)
    elif spot and limit.steps(spot.at, at) == 1:
        limit = limit.times(AGREEMENT)
    if spot:
        is_off = limit.is_far(implied, spot)
        return f"{has_outright}, which does not fit a spot of {figure(spot.value)}" if is_off else None
    others = [each["outright_rate"] - _premium(each) for each in curve if each["outright_rate"] and each is not row]
    if implied.value <= 0 or (others and (middle := median(others)) > 0 and limit.is_far(implied, Point(at, middle))):
        return f"{has_outright}, which does not fit its points and the rest of its curve"
    because = not past and fx_objection(pair, implied.value, screen.now - at <= CURRENT_FOR, screen.tolerances.ranges)
    return f"{has_outright}, which {because}" if because else None


def _stated_changes(screen: Screen) -> Iterator[tuple[int, str]]:
    """Find changes that are past the limit even for a year, which is the longest period that providers state."""
    for row in screen.rows.filter(pl.col("index_change_pct").is_not_null()).iter_rows(named=True):
        at, change = row["valid_at"], row["index_change_pct"]
        limit = screen.limit((row["jurisdiction"], row["place"]))
        if limit and limit.is_far(Point(at, 100 + change), Point(at, Decimal(100)), _QUARTERS_IN_A_YEAR):
            yield row["row"], f"is said to have changed by {figure(change)} per cent"


def _series(row: Row) -> Series:
    return row["base_currency"], row["quote_currency"], row["tenor"]


def _premium(row: Row) -> Decimal:
    return Decimal(row["forward_points"] * (row["pip_size"] or 0))


def _outright(row: Row) -> Point:
    return Point(row["valid_at"], row["outright_rate"])
