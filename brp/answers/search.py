"""Finds served series by everyday words, such as "NZ 2 year swap", "yen" or "house prices"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from babel.numbers import get_currency_name

from brp.answers.inquiry import Inquiry
from brp.answers.series import Series, find, newest
from brp.core.errors import PlatformError
from brp.core.text import Row
from brp.core.vocabulary import POLICY_RATES, TENOR_PATTERN, Pair, canonical_tenor, real_currencies
from brp.datasets.catalogue import DATASETS, FX_SPOT, TITLES, read_subject
from brp.datasets.dataset import Dataset

_ALSO_CALLED = {
    "NZ": "New Zealand NZD kiwi",
    "AU": "Australian AUD aussie",
    "NZD": "kiwi",
    "AUD": "aussie",
    "GBP": "sterling",
    "CNY": "renminbi",
    "ON": "overnight",
    "BKBM": "NZ NZD New Zealand bank bill",
    "BBSW": "AU AUD Australian bank bill",
    "RBNZ": "NZ New Zealand",
    "RBA": "AU Australian",
    "property_indices": "home housing index",
    **dict.fromkeys(("swap_curve", "ois_curve", "government_yields", "benchmark_rates"), "interest"),
    **dict.fromkeys(POLICY_RATES, "official cash policy"),
}
_NOISE = {"RATE", "RATES", "THE", "OF", "FOR", "IN", "TO", "AND"}
_A_TENOR = re.compile(r"(?i)\b[0-9]+(\.[0-9]+)?[ -]?(y|yr|year|m|mo|mth|month|w|wk|week|d|day)s?\b")


def search(inquiry: Inquiry, text: str) -> Iterator[tuple[Dataset, list[Row]]]:
    """Give each dataset's newest rows that fit every word, with the `name` of each. With no word, all fit."""
    pair = read_subject(FX_SPOT, text)
    typed = _words(_A_TENOR.sub(lambda found: canonical_tenor(found[0]) or found[0], text))
    words = [part for word in typed for part in read_subject(FX_SPOT, word) or [word]]
    if text.strip() and not re.search(r"\w", text):
        return
    for dataset in DATASETS.values():
        rows: list[Row] = [row | {"name": Series.of(dataset, row).name} for row in newest(inquiry, dataset)]
        rows = [row for row in rows if all(_fits(word, _words_for(dataset.name, row["name"])) for word in words)]
        if dataset is FX_SPOT:
            rows = _main_pairs_first(inquiry, rows, (pair[0], pair[1]) if pair else None)
        if rows:
            yield dataset, rows


def _main_pairs_first(inquiry: Inquiry, rows: list[Row], asked: Pair | None) -> list[Row]:
    """Sort pairs. One that was asked for is worked out, if it is not on the board and it can be."""
    main = ["/".join(each) for each in ([asked] if asked else inquiry.settings.required_pairs)]
    if asked and main[0] not in (row["name"] for row in rows):
        with suppress(PlatformError):
            rows = [*rows, find(inquiry, FX_SPOT, main[0])[1] | {"name": main[0]}]
    return sorted(
        rows, key=lambda row: (row["name"] not in main, row["stale_after"] < inquiry.now, row["name"][:3] != "NZD")
    )


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text.upper()) if word not in _NOISE]


@cache
def _words_for(dataset: str, name: str) -> frozenset[str]:
    """Give every word by which a series may be asked for."""
    parts = {dataset, *name.split(), *_words(name)}
    texts = [name, dataset, DATASETS[dataset].command, TITLES[dataset], *(_ALSO_CALLED.get(part, "") for part in parts)]
    texts += [get_currency_name(code, locale="en") for code in parts & real_currencies()]
    return frozenset(_words(" ".join(texts)))


def _fits(word: str, known: frozenset[str]) -> bool:
    """Say whether a word starts one that is known, in the singular or the plural. A tenor must be whole."""
    if re.match(TENOR_PATTERN, word):
        return word in known
    stem = word.removesuffix("S") if len(word) > len("NZD") else word
    return any(each.startswith(stem) for each in known)
