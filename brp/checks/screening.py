"""Sorts a load's rows into accepted and held: first by each rate's neighbours, then by what the load would serve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from brp.checks.consistency import inconsistencies
from brp.checks.jumps import jumps
from brp.checks.screen import Cause, Doubt, Screen
from brp.checks.served import DatedServed, FxServed
from brp.checks.surprise import Surprises, surprises
from brp.datasets.dataset import Dataset

Served = FxServed | DatedServed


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
    borne_out: list[str]
    """These earlier holds were for surprising rates, and an accepted row stays at the level of each."""


def screen_rows(screen: Screen, served: Served, is_download: bool, must_wait: bool = False) -> Verdict:
    """Judge the rows. With `must_wait`, those that pass wait for a second person."""
    doubts: dict[int, Doubt] = {}
    _add(doubts, _dismissed(screen, is_download))
    _add(doubts, inconsistencies(screen))
    _add(doubts, jumps(screen))
    found = surprises(screen, doubts)
    _add(doubts, found.doubts)
    accepted, held = _judge_effect(screen, served, screen.rows, doubts)
    accepted, awaiting = (accepted.clear(), accepted) if must_wait else (accepted, accepted.clear())
    return Verdict(
        accepted, held, doubts, awaiting, _also_thin(screen, served, doubts), _borne_out(screen, found, accepted)
    )


def _borne_out(screen: Screen, found: Surprises, accepted: pl.DataFrame) -> list[str]:
    """Give the holds in which every suspect series has a witness among the accepted rows."""
    witnessed = {key for key, row in found.witnesses.items() if row in accepted["row"]}
    if not witnessed:
        return []
    suspects = screen.own_held.filter("is_suspect").select("hold_id", *screen.dataset.series_key).rows()
    unwitnessed = {hold_id for hold_id, *series in suspects if (hold_id, tuple(series)) not in witnessed}
    return sorted({hold_id for hold_id, _ in witnessed} - unwitnessed)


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
        if doubts:  # Filtering would copy a long load, which seldom has any.
            is_held = pl.col("is_suspect")
            is_held = is_held.any().over(screen.dataset.held_together) if screen.dataset.curve else is_held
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
