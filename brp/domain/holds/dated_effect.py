"""Compares the curves, benchmarks or indices that would be served after a load with those that are served now."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise

import polars as pl

from brp.domain.datasets.naming import series_name
from brp.domain.holds.doubts import Cause, Doubt
from brp.domain.holds.history import Series
from brp.domain.holds.judging import A_YEAR, RECENT
from brp.domain.holds.limits import Point
from brp.domain.holds.screen import Screen
from brp.domain.rows import counted
from brp.domain.serving.dated import choose_dated, chosen_together

_DATES_TO_DISCONTINUE = 5
"""In old history, a tenor that is absent on this many dates in a row has been discontinued."""
_Day = tuple[date, datetime, list[str], bool | None]
"""One date of a curve: the date, its fixing time, its tenors, and whether this load brings any of them."""


@dataclass(frozen=True)
class DatedServed:
    """What a dated view chooses from."""

    offers: pl.DataFrame
    """The latest version of every provider's rates, from the date before the load's first."""
    signed_as_thinner: Collection[str]
    """The curves of which a person has released a thinner one from this provider."""

    def doubts(self, screen: Screen, rows: pl.DataFrame, agreed: Collection[Series] = ()) -> list[Doubt]:
        """Doubt the rows that would move or shrink what is served. A witness has `agreed` with some of their series."""
        effect = _Effect(screen, rows, self, agreed)
        return [*effect.losses(), *effect.replacements(), *effect.newest_jumps(), *effect.thinner_curves()]


@dataclass(frozen=True)
class _Effect:
    screen: Screen
    rows: pl.DataFrame
    served: DatedServed
    agreed: Collection[Series]

    def losses(self) -> Iterator[Doubt]:
        """Doubt a curve or an index that would displace another provider's fuller one."""
        dataset, group = self.screen.dataset, chosen_together(self.screen.dataset)
        lost = self._before.join(self._after, on=dataset.key, how="anti").sort("rate_date")
        for key, part in lost.group_by(group, maintain_order=True):
            if dataset.curve and self._is_signed_shape(key[:-1], key[-1]):
                continue
            what = ", ".join(part["tenor"]) if dataset.curve else counted(part.height, "quarter")
            because = f"would displace {part['provider_id'][0]}'s rates, and so remove {what}"
            yield Doubt(Cause.THINNER, self._rows_where(group, key), because)

    def replacements(self) -> Iterator[Doubt]:
        """Doubt a rate that would take the place of another provider's for the same date, and is far from it."""
        dataset, group = self.screen.dataset, chosen_together(self.screen.dataset)
        both = self._after.join(self._before, on=dataset.key, suffix="_before")
        for row in both.filter(pl.col("provider_id") != pl.col("provider_id_before")).iter_rows(named=True):
            series, value = tuple(row[name] for name in dataset.series_key), dataset.values[0]
            new, old = Point(row["valid_at"], row[value]), Point(row["valid_at"], row[f"{value}_before"])
            if series not in self.agreed and (limit := self.screen.limit(series)) and limit.is_far(new, old):
                rows = self._rows_where(group, [row[name] for name in group])
                rows = [row["row"]] if dataset.curve and row["row"] is not None else rows
                yield Doubt(Cause.JUMP, rows, f"is {limit.describe(new, old, 'served')}", old.value)

    def newest_jumps(self) -> Iterator[Doubt]:
        """Doubt the rates that would make a series' newest one far from the newest that is served now."""
        key, value = self.screen.dataset.series_key, self.screen.dataset.values[0]
        before, after = (rows.sort("rate_date").unique(key, keep="last") for rows in (self._before, self._after))
        both = after.join(before, on=key, suffix="_before").filter(pl.col("rate_date") > pl.col("rate_date_before"))
        for row in both.iter_rows(named=True):
            series = tuple(row[name] for name in key)
            new, old = Point(row["valid_at"], row[value]), Point(row["valid_at_before"], row[f"{value}_before"])
            limit = None if series in self.agreed or new.at - old.at > A_YEAR else self.screen.limit(series)
            if limit and limit.is_far(new, old):
                rows = self._rows_where(key, series, pl.col("rate_date") > row["rate_date_before"])
                yield Doubt(Cause.JUMP, rows, f"is {limit.describe(new, old, 'served')}", old.value)

    def thinner_curves(self) -> Iterator[Doubt]:
        """Doubt the newest curves if they lack a tenor that the last whole one has, and fragments among older ones."""
        fields = self.screen.dataset.curve
        if not fields:
            return
        curves = self._after.group_by(*fields, "rate_date").agg("tenor", pl.max("valid_at"), is_new=pl.max("row") >= 0)
        for curve, dates in curves.sort("rate_date").group_by(fields, maintain_order=True):
            days = dates.select("rate_date", "valid_at", "tenor", "is_new").rows()
            thin = self._fragments(days) | self._thin_dates(days)
            for day, lacking in thin.items():
                if not self._is_signed_shape(curve, day):
                    because = f"is of a curve that lacks {', '.join(lacking)}, which the one beside it has"
                    yield Doubt(Cause.THINNER, self._rows_where([*fields, "rate_date"], [*curve, day]), because)

    def _fragments(self, dates: list[_Day]) -> dict[date, list[str]]:
        """Give the new dates that have under half the tenors of the stored curve that follows within a fortnight."""
        return {
            day: [tenor for tenor in whole if tenor not in tenors]
            for (day, at, tenors, is_new), (_, next_at, whole, is_next_new) in pairwise(dates)
            if is_new and not is_next_new and next_at - at <= RECENT and 2 * len(tenors) < len(whole)
        }

    def _thin_dates(self, dates: list[_Day]) -> dict[date, list[str]]:
        """Walk through one curve's dates, and give those at the end that lack tenors, with what each lacks."""
        whole, whole_at, is_in_file, thin = list[str](), None, False, dict[date, list[str]]()
        for day, at, tenors, is_new in dates:
            lacking = [tenor for tenor in whole if tenor not in tenors]
            is_discontinued = is_in_file and len(thin) >= _DATES_TO_DISCONTINUE and self.screen.now - at > RECENT
            if is_new and lacking and whole_at and at - whole_at <= A_YEAR and not is_discontinued:
                thin[day] = lacking
            else:
                whole, whole_at, is_in_file, thin = tenors, at, bool(is_new), {}
        return thin

    def _is_signed_shape(self, curve: Series, day: date) -> bool:
        """Say whether a person has accepted this provider's thinner curve, and it has lost no tenor since."""
        dataset = self.screen.dataset
        if series_name(dataset, curve) not in self.served.signed_as_thinner:
            return False
        own = self._offers_after.filter(
            provider_id=self.screen.provider_id, **dict(zip(dataset.curve, curve, strict=True))
        )
        stored = own.filter(pl.col("rate_date") < day, pl.col("row").is_null())
        last = stored.filter(pl.col("rate_date") == pl.max("rate_date"))["tenor"]
        return bool(len(last)) and set(last) <= set(own.filter(rate_date=day)["tenor"])

    def _rows_where(self, names: Collection[str], values: Collection[object], *conditions: pl.Expr) -> list[int]:
        return self.rows.filter(*conditions, **dict(zip(names, values, strict=True)))["row"].to_list()

    @cached_property
    def _offers_after(self) -> pl.DataFrame:
        offers, key = self.served.offers, ["provider_id", *self.screen.dataset.key]
        incoming = self.rows.with_columns(provider_id=pl.lit(self.screen.provider_id)).select(*offers.columns, "row")
        return pl.concat([offers.join(incoming, on=key, how="anti"), incoming], how="diagonal_relaxed")

    @cached_property
    def _before(self) -> pl.DataFrame:
        return choose_dated(self.screen.dataset, self.served.offers, self.screen.order)

    @cached_property
    def _after(self) -> pl.DataFrame:
        return choose_dated(self.screen.dataset, self._offers_after, self.screen.order)
