"""The views that Snowflake keeps as Dynamic Tables."""

from dataclasses import dataclass

from blocks.warehouse import schema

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


DYNAMIC_TABLES = {
    "fx_spot": DynamicTable(
        "market.v_fx_spot_current",
        "INCREMENTAL",
        "15 minutes",
        "base_currency, quote_currency",
        ("fx_snapshots", "decisions", *_CHOICE),
    ),
    "fx_forward": DynamicTable(
        "market.v_fx_forward_curve",
        "FULL",
        "1 hour",
        "base_currency, quote_currency, rate_date",
        ("fx_forward", "fx_spot", *_CHOICE),
    ),
    "swap_curve": DynamicTable(
        "market.v_swap_curve", "FULL", "2 hours", "jurisdiction, tenor, rate_date", ("swap_curve", *_CHOICE)
    ),
    "ois_curve": DynamicTable(
        "market.v_ois_curve", "FULL", "2 hours", "curve_name, tenor, rate_date", ("ois_curve", *_CHOICE)
    ),
    "benchmark_rates": DynamicTable(
        "market.v_benchmark_rates",
        "FULL",
        "4 hours",
        "rate_name, rate_date",
        ("benchmark_rates", "bkbm_days", *_CHOICE),
    ),
    "property_indices": DynamicTable(
        "market.v_property_indices", "FULL", "24 hours", "jurisdiction, index_period", ("property_indices", *_CHOICE)
    ),
    "quality": DynamicTable(
        "governance_meta.daily_quality_summary", "FULL", "1 hour", "summary_date", ("governance_meta.quality_runs",)
    ),
}
