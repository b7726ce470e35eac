"""Finds the independent provider that agrees with a held rate, and what goes back on hold if that is retracted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise
from math import inf

import polars as pl

from brp.checks.screen import WITNESSABLE, Cause, History, Screen, Series, Sighting
from brp.core.text import Row
from brp.datasets.dataset import Limit, Point

AGREEMENT = Decimal("0.4")
"""A witness of a rate that is past its limit must be within this share of the limit."""
_SAME_LEVEL, _ALWAYS_THE_SAME = Decimal("0.2"), Decimal("0.05")
"""A witness of a surprising rate must be within the first share of the limit, and is near enough within the second."""
_AN_INSTANT = timedelta(microseconds=1)


def agrees(limit: Limit, cause: Cause, witness: Point, held: Point, accepted: Point | None) -> bool:
    """Say whether a witness is at a held rate's level. For a surprise, it is twice as near as to the old one."""
    if cause is not Cause.SURPRISE:
        return not limit.times(AGREEMENT).is_far(witness, held, 1)
    to_held, to_accepted = (abs(limit.move(witness.value, each.value)) if each else inf for each in (held, accepted))
    is_nearer = to_held < to_accepted / 2 and follows_on(limit, cause, held, witness)
    return is_nearer or not limit.times(_ALWAYS_THE_SAME).is_far(witness, held, 1)


def follows_on(limit: Limit, cause: Cause, earlier: Point, later: Point) -> bool:
    """Say whether two held rates are at one level, so that whatever speaks for the later speaks for both."""
    return not (limit.times(_SAME_LEVEL) if cause is Cause.SURPRISE else limit).is_far(later, earlier)


@dataclass(frozen=True)
class Agreement:
    sightings: list[Sighting]

    @property
    def providers(self) -> list[str]:
        return sorted({leg["provider_id"] for sighting in self.sightings for leg in sighting.legs})

    @property
    def run_ids(self) -> list[str]:
        return sorted({leg["run_id"] for sighting in self.sightings for leg in sighting.legs})

    @property
    def held_legs(self) -> list[Row]:
        """List the witness's own held rates that went into an agreeing cross, and so are borne out in turn."""
        return [leg for each in self.sightings if len(each.legs) > 1 for leg in each.legs if leg.get("hold_id")]


def find_agreement(screen: Screen, cause: Cause, *, among_held_too: bool = True) -> Agreement | None:
    """Find a witness for each rate of a hold that needs one. The hold's rows are the screen's."""
    dataset = screen.dataset
    if dataset.period == "quarter":  # Each provider's index has a base of its own.
        return None
    # Two held rates bear each other out only if both providers may be served.
    is_served = screen.order.allows(dataset.name, screen.rows.select(dataset.series).row(0), screen.provider_id)
    witnesses = dict(_witnesses(screen, cause, among_held_too and is_served))
    sightings = []
    for series, point in _needing_a_witness(screen, cause):
        sighting = next(_agreeing(screen, cause, witnesses, series, point), None)
        if not sighting:
            return None
        sightings.append(sighting)
    return Agreement(sightings) if sightings else None


def _needing_a_witness(screen: Screen, cause: Cause) -> Iterator[tuple[Series, Point]]:
    """Give each level's newest held rate, which speaks for those before it, and each rate that rewrites history."""
    dataset = screen.dataset
    for series, held in screen.rows.filter("is_suspect").sort("valid_at").group_by(dataset.series_key):
        points, limit = [Point(*row) for row in held.select("valid_at", dataset.values[0]).rows()], screen.limit(series)
        yield series, points[-1]
        for point, following in pairwise(points):
            is_rewriting = any(each.point.at >= point.at for each in screen.own_rates(series, point.at))
            if is_rewriting or not (limit and follows_on(limit, cause, point, following)):
                yield series, point


def _witnesses(screen: Screen, cause: Cause, among_held_too: bool) -> Iterator[tuple[str, History]]:
    """Give each other provider's rates, less those from the same file and those that came by hand.

    For a surprise, the provider's own later rates count too, once they are accepted.
    """
    parts = [history.rows for history in screen.accepted.values()]
    if among_held_too:
        parts.append(screen.unreleased.filter("is_suspect", pl.col("cause").is_in(list(WITNESSABLE)), status="open"))
    if not parts:
        return
    rows = pl.concat([*parts, screen.unreleased.clear()], how="diagonal_relaxed")
    is_later = pl.col("hold_id").is_null() & (pl.col("valid_at") > screen.rows["valid_at"].max())
    rows = rows.filter(
        (pl.col("provider_id") != screen.provider_id) | (is_later & pl.lit(cause is Cause.SURPRISE)),
        ~pl.col("source_version").is_in(screen.rows["source_version"].unique().to_list()),
        pl.col("is_fetched"),
    )
    for (provider_id,), part in rows.partition_by("provider_id", as_dict=True).items():
        yield str(provider_id), History(screen.dataset, str(provider_id), part)


def _agreeing(
    screen: Screen, cause: Cause, witnesses: dict[str, History], series: Series, held: Point
) -> Iterator[Sighting]:
    if not (limit := screen.limit(series)):
        return
    first_held_at = screen.rows.filter("is_suspect")["valid_at"].sort()[0] - _AN_INSTANT
    accepted = [each.point for at in (first_held_at, held.at) for each in screen.own_rates(series, at)]
    before = next((point for point in accepted if point.at <= first_held_at), None)
    contrary = [point for point in accepted if not agrees(limit, cause, point, held, before)]
    for provider_id, history in witnesses.items():
        if screen.order.allows(screen.dataset.name, series, provider_id):
            for sighting in history.around(series, held.at):
                witness = sighting.point
                # Two legs that are wrong by the same factor would give the right cross.
                has_a_sound_leg = sum(bool(leg.get("hold_id")) for leg in sighting.legs) < 2
                is_of_its_time = limit.steps(witness.at, held.at) == 1 and _speaks_of(witness, held, contrary)
                if has_a_sound_leg and is_of_its_time and agrees(limit, cause, witness, held, before):
                    yield sighting


def _speaks_of(witness: Point, held: Point, contrary: list[Point]) -> bool:
    """Say whether a witness is of the held rate's time. Beyond an accepted rate, it would only contradict that one."""
    if witness.at < held.at:
        return not any(witness.at <= point.at <= held.at for point in contrary)
    return not any(held.at < point.at <= witness.at for point in contrary)


def rows_to_withdraw(screen: Screen, stored: pl.DataFrame) -> pl.DataFrame:
    """Pick the hold's own rows, and the later rates that were accepted only because they followed on from them.

    The screen has the hold's rows. `stored` has the provider's rows from the hold's first on, oldest first.
    """
    dataset, version = screen.dataset, [*screen.dataset.key, *screen.dataset.values]
    own = stored.join(screen.rows, on=version, how="semi", nulls_equal=True)
    others = stored.join(own, on="row_id", how="anti", maintain_order="left")
    suspects = screen.rows.filter("is_suspect").sort("valid_at")
    ids = own.join(suspects, on=version, how="semi", nulls_equal=True)["row_id"].to_list()
    for series, held in suspects.group_by(dataset.series_key):
        ids += _following_on(screen, series, held, others)
    # A later curve goes whole, as its own load brought it.
    whole = stored.join(stored.filter(pl.col("row_id").is_in(ids)), on=["load_seq", *dataset.held_together], how="semi")
    return pl.concat([own, whole]).unique("row_id").with_columns(is_suspect=pl.col("row_id").is_in(ids))


def _following_on(screen: Screen, series: Series, held: pl.DataFrame, others: pl.DataFrame) -> Iterator[int]:
    """Give the ids of the rates that stay at the held level, and far from the rate that was accepted before it."""
    if not (limit := screen.limit(series)):
        return
    dataset, value = screen.dataset, screen.dataset.values[0]
    first_at, last = held["valid_at"][0], Point(held["valid_at"][-1], held[value][-1])
    before = [each.point for each in screen.own_rates(series, first_at - _AN_INSTANT) if each.point.at < first_at]
    later = others.filter(
        pl.col("valid_at") >= first_at,
        (pl.col("valid_at") > last.at) | (pl.col("load_seq") > held["load_seq"].min()),
        **dict(zip(dataset.series_key, series, strict=True)),
    )
    for row_id, at, rate in later.select("row_id", "valid_at", value).rows():
        point = Point(at, rate)
        is_back = any(not limit.is_far(point, each, limit.steps(first_at, each.at)) for each in before)
        if is_back or limit.is_far(point, last):
            return
        yield row_id
        last = point
