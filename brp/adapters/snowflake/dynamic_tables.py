"""The views that Snowflake keeps as Dynamic Tables."""

from dataclasses import dataclass

from brp.adapters.warehouse import schema
from brp.domain.datasets.catalogue import DATASETS
from brp.domain.datasets.dataset import Dataset

_CHOICE = ("retractions", "order_changes", "withdrawn_rows")


@dataclass(frozen=True)
class DynamicTable:
    view: str
    """The file that has its query. Unless it is the table's own name, it becomes a view of the table."""
    mode: str
    lag: str
    cluster_by: str
    after: tuple[str, ...]
    """The tables whose new rows change it, and so have it refreshed at once."""

    @property
    def name(self) -> str:
        return self.view.replace(".v_", ".")

    @property
    def follows(self) -> set[str]:
        return set(map(schema.qualified, self.after))


def _of_dataset(dataset: Dataset) -> DynamicTable:
    refresh = dataset.refresh
    after = (dataset.name, *refresh.also_after, *_CHOICE)
    return DynamicTable(dataset.view, refresh.mode, refresh.lag, refresh.cluster_by, after)


DYNAMIC_TABLES = {
    **{name: _of_dataset(dataset) for name, dataset in DATASETS.items()},
    "quality": DynamicTable(
        "governance_meta.daily_quality_summary", "FULL", "1 hour", "summary_date", ("governance_meta.quality_runs",)
    ),
}
