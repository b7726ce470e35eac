"""Chooses among the providers' curves, benchmarks and indices, as each dataset's view does."""

import polars as pl

from brp.datasets.dataset import Dataset
from brp.rates.order import Order


def chosen_together(dataset: Dataset) -> list[str]:
    """Name the columns of the rows that come from one provider: an index's whole history, or one date's curve."""
    if dataset.period == "quarter":
        return list(dataset.series_key)
    return [*(dataset.curve or dataset.series), "rate_date"]


def choose_dated(dataset: Dataset, offers: pl.DataFrame, order: Order) -> pl.DataFrame:
    """Keep the rows that are served. `offers` has the latest version of each provider's rates."""
    group, named = chosen_together(dataset), [*dataset.subject_fields, "provider_id"]
    ranks = offers.select(named).unique()
    ranked = [order.rank(dataset.name, series, provider_id) for *series, provider_id in ranks.rows()]
    ranks = ranks.with_columns(rank=pl.Series(ranked, dtype=pl.Int64)).drop_nulls("rank")
    contenders = (
        offers.join(ranks, on=named)
        .group_by(*group, "provider_id")
        .agg(pl.min("rank"), pl.max("valid_at"), pl.max("stale_after"), size=pl.len().cast(pl.Int64))
    )
    if dataset.period == "quarter":
        preference = [pl.col("stale_after") < pl.max("valid_at").over(group), pl.col("rank")]
    else:
        preference = [pl.col("rank"), -pl.col("size")]
    winners = contenders.sort(*preference, "valid_at", "provider_id", descending=[False, False, True, False])
    return offers.join(winners.unique(group, keep="first"), on=[*group, "provider_id"], how="semi")
