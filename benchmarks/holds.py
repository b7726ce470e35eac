"""How often true rates are held, and how often errors are, when real history is replayed day by day from 2015.

Each day goes through every rule, as a fetched load with the days before it stored. It goes through once as it was
published, and once with an error in one rate that is chosen at random. The kinds of error take turns.
"""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import fields
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import cycle, islice
from pathlib import Path
from random import Random

import polars as pl

from benchmarks import sized
from benchmarks.inputs import ecb_history
from brp.checks.limits import Tolerances
from brp.checks.measure import MOST_HISTORY
from brp.checks.screen import History, Screen
from brp.checks.screening import Served, screen_rows
from brp.checks.served import DatedServed, FxServed
from brp.core.vocabulary import real_currencies
from brp.datasets.catalogue import FX_SPOT, SWAP_CURVE
from brp.datasets.dataset import Context, Dataset
from brp.rates.crosses import Market, Quote
from brp.rates.order import Order
from brp.sources.ecb import ECB
from brp.sources.reserve_banks import RBA, RBNZ
from brp.sources.source import Document, Source, read_document

_FIRST_DAY = date(2015, 1, 1)
_MOST_DAYS = sized(10_000, 20)
_MAIN = ["USD", "NZD", "AUD", "GBP", "JPY", "CAD", "CHF", "SGD", "HKD", "CNY"]
_DAYS_STORED = 10

Error = Callable[[Decimal, int], Decimal]
"""An error gives a wrong rate from the true one and a direction, which is 1 or -1."""
_SMALL_FX_ERRORS: dict[str, Error] = {
    f"{size}pct": lambda rate, way, size=size: rate * (1 + Decimal(size * way) / 100)  # type: ignore[misc]
    for size in (1, 2, 3)
}
_LARGE_FX_ERRORS: dict[str, Error] = {
    "tenfold": lambda rate, way: rate * Decimal(10) ** way,
    "inversion": lambda rate, way: 1 / rate,
}
_CURVE_ERRORS: dict[str, Error] = {"18bp": lambda rate, way: rate + Decimal("0.18") * way}


def measure() -> dict[str, float]:
    """Replay the ECB's history and, if BRP_REAL_FILES is set, the reserve banks' files in that folder."""
    figures = _replay("ecb", FX_SPOT, _rows(ECB, FX_SPOT, [ecb_history()]), _SMALL_FX_ERRORS | _LARGE_FX_ERRORS)
    if folder := os.environ.get("BRP_REAL_FILES"):
        for name, source, dataset, pattern, errors in (
            ("rba", RBA, FX_SPOT, "rba/f11.1-data*", _SMALL_FX_ERRORS),
            ("rbnz", RBNZ, FX_SPOT, "rbnz/hb1-daily*", _SMALL_FX_ERRORS),
            ("swaps", RBNZ, SWAP_CURVE, "rbnz/hb2-daily-close*", _CURVE_ERRORS),
        ):
            figures |= _replay(name, dataset, _rows(source, dataset, sorted(Path(folder).glob(pattern))), errors)
    return figures


def _rows(source: Source, dataset: Dataset, paths: list[Path]) -> pl.DataFrame:
    context = Context(datetime.now(UTC), real_currencies())
    read = (read_document(Document(source, path.name, path.read_bytes()), context) for path in paths)
    rows = pl.concat(batch.rows for each in read for batch in each.batches if batch.dataset is dataset)
    rows = rows.unique(dataset.key).sort("rate_date", *dataset.series)
    return rows.with_columns(row_id=pl.int_range(pl.len()), load_seq=1, provider_id=pl.lit("replayed"))


def _replay(name: str, dataset: Dataset, rows: pl.DataFrame, errors: Mapping[str, Error]) -> dict[str, float]:
    """Count the true rates, or curves, that are held. An error is caught if its own rate is a suspect."""
    chance, counts, caught, value = Random(1), Counter[str](), Counter[str](), dataset.values[0]
    days = rows.partition_by("rate_date")
    replayed = (number for number, day in enumerate(days) if number and day["rate_date"][0] >= _FIRST_DAY)
    for number, kind in zip(islice(replayed, _MOST_DAYS), cycle(errors)):
        today, before = days[number], days[max(0, number - MOST_HISTORY) : number]
        truly_held = _held(dataset, before, today)
        targets = today.with_row_index().filter(pl.col("quote_currency").is_in(_MAIN) if dataset is FX_SPOT else True)
        row, values = chance.choice(targets["index"].to_list()), today[value].to_list()
        values[row] = round(errors[kind](values[row], chance.choice([1, -1])), 8)
        wrong = today.with_columns(pl.Series(value, values, today[value].dtype))
        suspects = set(_held(dataset, before, wrong).filter("is_suspect")["row"])
        caught[kind] += row in suspects
        counts.update(
            {kind: 1},
            true=today.n_unique(dataset.held_together),
            held=truly_held.n_unique(dataset.held_together),
            bystanders=len(suspects - {row, *truly_held["row"]}),
        )
    return {
        f"holds_{name}_true": counts["true"],
        f"holds_{name}_true_held_pct": 100 * counts["held"] / counts["true"],
        f"holds_{name}_errors_of_each_kind": min(counts[kind] for kind in errors),
        **{f"holds_{name}_{kind}_caught_pct": 100 * caught[kind] / counts[kind] for kind in errors},
        f"holds_{name}_true_held_for_an_error": counts["bystanders"],
    }


def _held(dataset: Dataset, before: list[pl.DataFrame], day: pl.DataFrame) -> pl.DataFrame:
    """Give those of a day's rates that the rules hold, when the days `before` it are stored."""
    screen = Screen(
        dataset=dataset,
        provider_id="replayed",
        rows=day.with_columns(replaces=None).with_row_index("row"),
        accepted={"replayed": History(dataset, "replayed", pl.concat(before[-_DAYS_STORED:]))},
        unreleased=day.clear()
        .with_columns(is_suspect=False, is_fetched=True, status=None, cause=None, hold_id=None)
        .cast({pl.Null: pl.String}),
        order=Order(),
        tolerances=Tolerances(),
        now=day["valid_at"][0],
        is_fetched=True,
        read_past=lambda _: pl.concat(before, rechunk=True),
    )
    return screen_rows(screen, _served(dataset, before[-1]), is_download=True).held


def _served(dataset: Dataset, yesterday: pl.DataFrame) -> Served:
    if dataset is not FX_SPOT:
        return DatedServed(yesterday, ())
    stored = _quotes(yesterday)
    return FxServed({"replayed": Market(stored).rates()}, lambda incoming: [*stored, *_quotes(incoming)])


def _quotes(rows: pl.DataFrame) -> list[Quote]:
    return [Quote(*row) for row in rows.select(field.name for field in fields(Quote)).rows()]
