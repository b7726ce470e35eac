"""How people name a series, in messages, settings and commands."""

from collections.abc import Sequence
from contextlib import suppress

from brp.domain.datasets.catalogue import DATASETS
from brp.domain.datasets.coverage import Coverage
from brp.domain.datasets.dataset import Dataset
from brp.domain.fx.currencies import real_currencies
from brp.domain.rows import Row
from brp.domain.validation import currency_pair


def series_name(dataset: Dataset, series: Sequence[str]) -> str:
    """Name a series or a curve: `NZD/USD`, `NZD/USD 3M`, `NZ 2Y` or `NZ Auckland`."""
    if dataset.is_of_pairs:
        return " ".join([f"{series[0]}/{series[1]}", *series[2:]])
    return " ".join(part for part in series if part != "ALL")


def curve_title(dataset: Dataset, name: str) -> str:
    """Add to a curve's name what it is a curve of, unless the name says so: `NZ swaps`, but `AUD_OIS`."""
    return f"{name} {dataset.command}" if dataset.curve and (dataset.names or dataset.is_of_pairs) else name


def hold_title(hold: Row) -> str:
    return f"{curve_title(DATASETS[hold['dataset']], hold['series'])} from {hold['provider_id']}"


def read_subject(dataset: Dataset, text: str) -> tuple[str, ...] | None:
    """Read a pair, a curve, a benchmark or a country as a person types it, if the dataset has such a thing."""
    name = text.strip().upper()
    if dataset.is_of_pairs:
        with suppress(ValueError):
            return pair if set(pair := currency_pair(name)) <= real_currencies() else None
        return None
    if dataset.names is None:
        return (name,) if name else None
    return (dataset.names[name],) if name in dataset.names else None


def datasets_with(text: str, coverage: Coverage) -> list[Dataset]:
    """Find the datasets that a name may belong to.

    A dataset that allows any name is included only for a name that ends in `_OIS`.
    """
    return [
        dataset
        for dataset in map(coverage.widen, DATASETS.values())
        if read_subject(dataset, text) and (dataset.is_of_pairs or dataset.names or text.upper().endswith("_OIS"))
    ]
