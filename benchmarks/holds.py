"""How often true rates are held, and whether injected errors are, judging each day against the one before."""

from collections import Counter
from dataclasses import fields
from datetime import UTC, datetime
from itertools import pairwise

import polars as pl

from benchmarks.inputs import ecb_history
from brp.checks.effects import FxServed
from brp.checks.judging import Evidence, Stretch, judge
from brp.checks.limits import Tolerances
from brp.checks.screen import History, Screen
from brp.checks.screening import screen_rows
from brp.core.vocabulary import real_currencies
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.dataset import Context, Point, weekdays_between
from brp.rates.crosses import Market, Quote
from brp.rates.order import Order
from brp.sources.ecb import ECB
from brp.sources.source import Document, read_document


def measure() -> dict[str, float]:
    document = Document(ECB, "history", ecb_history().read_bytes())
    (batch,) = read_document(document, Context(datetime.now(UTC), real_currencies())).batches
    rows = batch.rows.sort("valid_at").with_columns(row_id=pl.int_range(pl.len()), load_seq=1)
    days = rows.partition_by("valid_at")
    true_rates, true_held = sum(day.height for day in days[1:]), sum(held_of(*pair) for pair in pairwise(days))
    counts = _injected_errors(rows)
    return {
        "holds_true_rates": true_rates,
        "holds_true_held": true_held,
        "holds_true_held_pct": 100 * true_held / true_rates,
        "holds_tenfold_injected": counts["tenfold"],
        "holds_tenfold_missed": counts["tenfold"] - counts["tenfold_held"],
        "holds_inversions_injected": counts["inversion"],
        "holds_inversions_missed": counts["inversion"] - counts["inversion_held"],
        "holds_inversions_within_limit": counts["small_inversion"],
    }


def held_of(yesterday: pl.DataFrame, today: pl.DataFrame) -> int:
    """Count how many of today's rates the rules hold, when yesterday's rates are the ones being served."""
    stored = _quotes(yesterday)
    served = FxServed({"ecb": Market(stored).rates()}, lambda incoming: [*stored, *_quotes(incoming)])
    rows = today.with_columns(replaces=None).with_row_index("row")
    nothing_held = rows.clear().with_columns(
        is_suspect=False, status=pl.lit(""), cause=pl.lit(""), provider_id=pl.lit("")
    )
    accepted = {"ecb": History(FX_SPOT, yesterday)}
    screen = Screen(FX_SPOT, "ecb", rows, accepted, nothing_held, Order(), Tolerances(), today["valid_at"][0])
    return screen_rows(screen, served, is_typed=False, is_download=True).held.height


def _quotes(rows: pl.DataFrame) -> list[Quote]:
    return [Quote(*row) for row in rows.select(field.name for field in fields(Quote)).rows()]


def _injected_errors(rows: pl.DataFrame) -> Counter[str]:
    """Scale each rate up and down by ten, and invert it. Count the errors of each kind, and those that are held."""
    counts: Counter[str] = Counter()
    for series in rows.partition_by("quote_currency"):
        for before, true in pairwise(Point(*row) for row in series.select("valid_at", "mid_rate").rows()):
            # An inversion of a rate near 1 is a small move, which no limit could tell from a true one.
            widening = weekdays_between(true.at, before.at) ** 0.5
            is_visible = not 0.95**widening <= 1 / true.value / before.value <= 1.05**widening
            inversion = ("inversion" if is_visible else "small_inversion", 1 / true.value)
            for kind, value in [("tenfold", true.value * 10), ("tenfold", true.value / 10), inversion]:
                counts[kind] += 1
                counts[f"{kind}_held"] += _is_held(Point(true.at, value), before)
    return counts


def _is_held(new: Point, before: Point) -> bool:
    return bool(judge([Stretch.of([new])], Evidence(new.at, own=lambda at: [before]), FX_SPOT.limit))
