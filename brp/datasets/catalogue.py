"""Declares every dataset, and says how people name its series. It imports nothing that is slow."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal

from brp.core.validation import currency_pair
from brp.core.vocabulary import (
    BENCHMARKS,
    BILL_TENORS,
    CURVE_TENORS,
    FORWARD_TENORS,
    JURISDICTIONS,
    PAIR,
    PLACE_FIELDS,
    Coverage,
    real_currencies,
)
from brp.datasets.dataset import Dataset, Limit, Refresh

_PAIR_SYNONYMS = {"base_currency": ("base",), "quote_currency": ("quote",), "pair": ("currency_pair",)}
_INTEREST_SYNONYMS = {
    "rate": ("rate_pct", "value"),
    "rate_date": ("curve_date", "date"),
    "tenor": ("term",),
    "jurisdiction": ("country", "currency"),
}
_A_HUNDRED_BASIS_POINTS = Limit(Decimal(100), is_relative=False)
_USUAL_INTEREST = (Decimal(-1), Decimal(15))

FX_SPOT = Dataset(
    name="fx_spot",
    kind="spot",
    view="market.v_fx_spot_current",
    refresh=Refresh("15 minutes", "base_currency, quote_currency", "INCREMENTAL", ("fx_boards",)),
    command="fx",
    summary="Current FX spot rates, in quote units for one base unit. With --on, any cross is worked out.",
    series=PAIR,
    values=("mid_rate", "bid_rate", "ask_rate"),
    time_field="valid_at",
    needs=tuple((*pair, *rate) for pair in (PAIR, ("pair",)) for rate in (("mid_rate",), ("bid_rate", "ask_rate"))),
    limit=Limit(Decimal(5), is_relative=True),
    watched="pair",
    has_short_names=True,
    period="instant",
    other_fields=("pair",),
    synonyms={
        **_PAIR_SYNONYMS,
        "mid_rate": ("mid", "rate"),
        "bid_rate": ("bid",),
        "ask_rate": ("ask", "offer"),
        "valid_at": ("timestamp", "rate_date", "date"),
    },
)
FX_FORWARD = Dataset(
    name="fx_forward",
    kind="forward",
    view="market.v_fx_forward_curve",
    refresh=Refresh("1 hour", "base_currency, quote_currency, rate_date", also_after=("fx_spot",)),
    command="forwards",
    summary="FX forward points, in pips, and their outrights. By default each pair's newest curve.",
    series=(*PAIR, "tenor"),
    values=("forward_points", "outright_rate", "pip_size"),
    time_field="rate_date",
    needs=((*PAIR, "tenor", "forward_points"), ("pair", "tenor", "forward_points")),
    limit=_A_HUNDRED_BASIS_POINTS,
    watched="provider_id",
    first_range=(Decimal(-15), Decimal(15)),  # Points are judged as per cent a year of spot.
    tenors=FORWARD_TENORS,
    other_fields=("pair",),
    synonyms={**_PAIR_SYNONYMS, "forward_points": ("points",), "outright_rate": ("outright",), "rate_date": ("date",)},
    curve=PAIR,
)

BENCHMARK_RATES = Dataset(
    name="benchmark_rates",
    kind="benchmark",
    view="market.v_benchmark_rates",
    refresh=Refresh("4 hours", "rate_name, rate_date", also_after=("bkbm_days",)),
    command="benchmarks",
    summary="Cash rates, BKBM, BBSW and bank bills, in per cent. By default each one's newest.",
    series=("rate_name", "tenor"),
    values=("rate",),
    time_field="rate_date",
    needs=(("rate_name", "tenor", "rate"), ("rate_name", "rate")),
    limit=_A_HUNDRED_BASIS_POINTS,
    watched="rate_name",
    first_range=_USUAL_INTEREST,
    has_short_names=True,
    names={name: name for name in BENCHMARKS},
    tenors=("ON", *BILL_TENORS),
    synonyms=_INTEREST_SYNONYMS,
    in_percent=("rate",),
)
PROPERTY_INDICES = Dataset(
    name="property_indices",
    kind="index",
    view="market.v_property_indices",
    refresh=Refresh("24 hours", "jurisdiction, index_period"),
    command="property",
    summary="House price indices. By default each one's newest; --on gives the quarter that holds that date.",
    series=("jurisdiction", *PLACE_FIELDS),
    values=("index_value", "index_change_pct"),
    time_field="index_period",
    needs=(("jurisdiction", "index_value"),),
    limit=Limit(Decimal(20), is_relative=True, is_quarterly=True),
    watched="jurisdiction",
    names=JURISDICTIONS,
    synonyms={
        "jurisdiction": ("country",),
        "region": ("city", "state", "district"),
        "property_subtype": ("property_type", "dwelling_type"),
        "index_period": ("period", "quarter"),
        "index_value": ("index", "value"),
    },
    period="quarter",
    identity=("jurisdiction", "place"),
    derived=("place", "index_period"),
    in_percent=("index_change_pct",),
)


def _interest_curves(
    name: str,
    command: str,
    summary: str,
    named_by: str,
    names: Mapping[str, str] | None = None,
    has_short_names: bool = False,
    other_rate_headings: tuple[str, ...] = (),
) -> Dataset:
    """Declare a dataset that has a curve of interest rates for each date and each value of `named_by`."""
    return Dataset(
        name=name,
        kind="curve",
        view=f"market.v_{name}",
        refresh=Refresh(lag="2 hours", cluster_by=f"{named_by}, tenor, rate_date"),
        command=command,
        summary=summary,
        series=(named_by, "tenor"),
        values=("rate",),
        time_field="rate_date",
        needs=((named_by, "tenor", "rate"), (named_by, "tenor_months", "rate")),
        limit=_A_HUNDRED_BASIS_POINTS,
        watched=named_by,
        first_range=_USUAL_INTEREST,
        has_short_names=has_short_names,
        names=names,
        tenors=CURVE_TENORS,
        other_fields=("tenor_months",),
        synonyms=_INTEREST_SYNONYMS | {"rate": (*_INTEREST_SYNONYMS["rate"], *other_rate_headings)},
        derived=("tenor_months",),
        curve=(named_by,),
        in_percent=("rate",),
    )


SWAP_CURVE = _interest_curves(
    "swap_curve",
    command="swaps",
    summary="Swap curves, in per cent. By default each jurisdiction's newest.",
    named_by="jurisdiction",
    names=JURISDICTIONS,
    has_short_names=True,
)
OIS_CURVE = _interest_curves(
    "ois_curve",
    command="ois",
    summary="OIS curves, such as AUD_OIS, in per cent. By default each curve's newest.",
    named_by="curve_name",
    has_short_names=True,
)
GOVERNMENT_YIELDS = _interest_curves(
    "government_yields",
    command="yields",
    summary="Government bond yields, in per cent. By default each jurisdiction's newest.",
    named_by="jurisdiction",
    names=JURISDICTIONS,
    other_rate_headings=("yield", "yield_pct"),
)

DATASETS = {
    dataset.name: dataset
    for dataset in (FX_SPOT, FX_FORWARD, SWAP_CURVE, OIS_CURVE, GOVERNMENT_YIELDS, BENCHMARK_RATES, PROPERTY_INDICES)
}

TITLES = {
    "fx_spot": "Exchange rates",
    "fx_forward": "FX forwards",
    "swap_curve": "Swap curves",
    "ois_curve": "OIS curves",
    "government_yields": "Government bond yields",
    "benchmark_rates": "Benchmarks",
    "property_indices": "House price indices",
}


def series_name(dataset: Dataset, series: Sequence[str]) -> str:
    """Name a series or a curve: `NZD/USD`, `NZD/USD 3M`, `NZ 2Y` or `NZ Auckland`."""
    if dataset.is_of_pairs:
        return " ".join([f"{series[0]}/{series[1]}", *series[2:]])
    return " ".join(part for part in series if part != "ALL")


def curve_title(dataset: Dataset, name: str) -> str:
    """Add to a curve's name what it is a curve of, unless the name says so: `NZ swaps`, but `AUD_OIS`."""
    return f"{name} {dataset.command}" if dataset.curve and (dataset.names or dataset.is_of_pairs) else name


def hold_title(dataset: str, series: str, provider_id: str) -> str:
    return f"{curve_title(DATASETS[dataset], series)} from {provider_id}"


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
        for dataset in (each.widened(coverage) for each in DATASETS.values())
        if read_subject(dataset, text) and (dataset.is_of_pairs or dataset.names or text.upper().endswith("_OIS"))
    ]
