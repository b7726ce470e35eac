"""100,000 dated conversions as one frame, beside the CurrencyConverter package on the same history."""

import random
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from fractions import Fraction
from time import perf_counter

import polars as pl
from currency_converter import CurrencyConverter

import brp
import expectations
from benchmarks import sized
from benchmarks.inputs import ecb_history, new_platform, wide
from brp.answers.fx import in_currency
from brp.changes.loading import load_now
from brp.sources.planning import plan_loads
from brp.sources.request import LoadRequest

_COUNT = sized(100_000, 100)
_REPEATS = sized(5, 1)
Asked = tuple[Decimal, str, str, date]


def measure() -> dict[str, float]:
    days = {date.fromisoformat(row.pop("Date")): row | {"EUR": "1"} for row in wide(ecb_history()).to_dicts()}
    asked = _conversions(days)
    frame = pl.DataFrame(asked, ["amount", "from_currency", "to_currency", "on"], orient="row")
    with new_platform() as platform:
        (job,) = plan_loads(platform.settings, [LoadRequest(source="ecb", files=[ecb_history()])])
        load_now(platform.loader, job, expectations.check_rates)
        ours = _least_seconds(lambda: brp.connect().convert_frame(frame))
        converted = brp.connect().convert_frame(frame)["converted"]

    exact = (Fraction(n) * Fraction(days[on][to]) / Fraction(days[on][of]) for n, of, to, on in asked)
    wrong = sum(found != in_currency(value, row[2]) for found, value, row in zip(converted, exact, asked, strict=True))
    figures = {"conversions_seconds": ours, "conversions_not_exact": wrong}
    for name, is_decimal in (("float", False), ("decimal", True)):
        reading, converting = _theirs(asked, is_decimal)
        figures[f"conversions_currencyconverter_{name}_seconds"] = reading + converting
        figures[f"conversions_currencyconverter_{name}_loaded_seconds"] = converting
    return figures | {"conversions_vs_currencyconverter": figures["conversions_currencyconverter_float_seconds"] / ours}


def _conversions(days: dict[date, dict[str, str]]) -> list[Asked]:
    """Pick seeded amounts, dates, and pairs among the currencies that have a rate on that date."""
    chance, quoted = random.Random(1), {day: [code for code in rates if rates[code]] for day, rates in days.items()}
    picks = ((day, chance.sample(quoted[day], 2)) for day in chance.choices(list(days), k=_COUNT))
    return [(Decimal(chance.randrange(10**9)).scaleb(-2), of, to, day) for day, (of, to) in picks]


def _theirs(asked: list[Asked], is_decimal: bool) -> tuple[float, float]:
    """Time the package's reading of its file, and then its conversions, each with amounts of the type that it uses."""
    reading = _least_seconds(lambda: CurrencyConverter(str(ecb_history()), decimal=is_decimal))
    convert = CurrencyConverter(str(ecb_history()), decimal=is_decimal).convert
    rows = [(amount if is_decimal else float(amount), *rest) for amount, *rest in asked]
    return reading, _least_seconds(lambda: [convert(*row) for row in rows])


def _least_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(_REPEATS):
        started = perf_counter()
        work()
        seconds.append(perf_counter() - started)
    return min(seconds)
