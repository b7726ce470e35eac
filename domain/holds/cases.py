"""Gathers a load's held rows into holds, one for each series or curve, and finds those that it closes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from secrets import token_hex

import polars as pl

from domain.holds.limits import Point, series_name
from domain.holds.quotes import Series, point_of, series_of
from domain.holds.screening import Screen, Verdict, subject_of
from domain.rows import Row, as_text


@dataclass(frozen=True)
class Case:
    hold_id: str
    rows: pl.DataFrame
    summary: Row | None
    """For the log of holds. A curve's point that is only joining a hold adds nothing to it."""
    is_new: bool


def cases(screen: Screen, verdict: Verdict) -> Iterator[Case]:
    """Rates that follow on from an open hold's join it, so that one incident has one id and one alert."""
    dataset, fields = screen.dataset, screen.dataset.curve or screen.dataset.series
    for subject, rows in _incidents(screen, verdict):
        earlier = screen.own.filter("is_suspect", **dict(zip(fields, subject, strict=True)))
        suspects = rows.filter("is_suspect").sort("valid_at", maintain_order=True)
        if suspects.is_empty():
            yield Case(earlier.join(rows, on=screen.together, how="semi")["hold_id"][-1], rows, None, is_new=False)
            continue
        newest = suspects.row(-1, named=True)
        series, point, old = series_of(dataset, newest), point_of(dataset, newest), verdict.baselines[newest["index"]]
        limit = screen.limit(series)
        assert limit
        before = earlier.filter(status="open", **dict(zip(dataset.series, series, strict=True))).tail(1).to_dicts()
        joined = next((row["hold_id"] for row in before if not limit.is_far(point, point_of(dataset, row))), None)
        values = as_text(point.value.normalize()), as_text(round(old.value, 8).normalize())
        summary = {
            "series": subject_of(dataset, newest),
            "rate_date": newest["rate_date"],
            "valid_at": point.at,
            "held_value": point.value,
            "accepted_value": round(old.value, 8),
            "reason": f"{series_name(dataset.name, series)} {values[0]} for {newest['rate_date']} is "
            f"{limit.describe(point, old)} from the accepted {values[1]}",
            "row_count": rows.height,
        }
        yield Case(joined or token_hex(4), rows, summary, is_new=not joined)


def _incidents(screen: Screen, verdict: Verdict) -> Iterator[tuple[Series, pl.DataFrame]]:
    """Cut wherever held rates are far from each other, so that a release lets in nothing worse than it shows."""
    dataset = screen.dataset
    for subject, rows in verdict.rows.filter("is_held").group_by(dataset.curve or dataset.series, maintain_order=True):
        cuts = set()
        for series, part in rows.sort("valid_at").group_by(dataset.series):
            limit = screen.limit(series)
            points = [Point(*each) for each in part.select("valid_at", dataset.values[0]).rows()]
            cuts |= {later.at for earlier, later in pairwise(points) if limit and limit.is_far(later, earlier)}
        stretch = pl.Series(sorted(cuts), dtype=rows["valid_at"].dtype).search_sorted(rows["valid_at"], "right")
        for part in rows.with_columns(stretch=stretch).partition_by("stretch", include_key=False):
            yield subject, part


def superseded(screen: Screen, accepted: pl.DataFrame) -> list[str]:
    """The provider's open holds for which it has now given a normal rate of the same time or later."""
    series = screen.dataset.series
    held = screen.own.filter("is_suspect", status="open").group_by("hold_id", *series).agg(pl.max("valid_at"))
    newest = accepted.group_by(series).agg(accepted_at=pl.max("valid_at"))
    is_past = (pl.col("accepted_at") >= pl.col("valid_at")).fill_null(False)
    return held.join(newest, on=series, how="left").filter(is_past.all().over("hold_id"))["hold_id"].unique().to_list()


def rest_of_curves(screen: Screen, accepted: pl.DataFrame, whole_batch: pl.DataFrame) -> pl.DataFrame:
    """Sound points that were held with a bad one, which a file with only its correction has now replaced."""
    sound = screen.own.filter(~pl.col("is_suspect")).unique(screen.dataset.key, keep="last")
    return sound.join(accepted, on=screen.together, how="semi").join(whole_batch, on=screen.dataset.key, how="anti")
