"""The views that Snowflake keeps as Dynamic Tables."""

from dataclasses import dataclass

from brp.adapters.warehouse import schema
from brp.domain.datasets.catalogue import DATASETS
from brp.domain.datasets.dataset import Dataset

_CHOICE = ("retractions", "order_changes", "withdrawn_rows")
"""New rows in these tables can change which rates any dataset serves."""


@dataclass(frozen=True)
class DynamicTable:
    view: str
    """This names the view whose query fills the table. If their names differ, the view selects from the table."""
    mode: str
    lag: str
    cluster_by: str
    after: tuple[str, ...]
    """New rows in these tables change the Dynamic Table, so it is refreshed as soon as they are committed."""

    @property
    def name(self) -> str:
        return self.view.replace(".v_", ".")

    @property
    def follows(self) -> set[str]:
        return set(map(schema.qualified, self.after))


def _of_dataset(dataset: Dataset) -> DynamicTable:
    refresh = dataset.refresh
    after = (dataset.name, *refresh.also_after, *_CHOICE)
    return DynamicTable(dataset.view, mode=refresh.mode, lag=refresh.lag, cluster_by=refresh.cluster_by, after=after)


DYNAMIC_TABLES = {
    **{name: _of_dataset(dataset) for name, dataset in DATASETS.items()},
    "quality": DynamicTable(
        view="governance_meta.daily_quality_summary",
        mode="FULL",
        lag="1 hour",
        cluster_by="summary_date",
        after=("governance_meta.quality_runs",),
    ),
}
