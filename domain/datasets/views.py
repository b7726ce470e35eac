"""The canonical view of each dataset."""

VIEWS = {
    "fx_spot": "market.v_fx_spot_current",
    "fx_forward": "market.v_fx_forward_curve",
    "swap_curve": "market.v_swap_curve",
    "ois_curve": "market.v_ois_curve",
    "benchmark_rates": "market.v_benchmark_rates",
    "property_indices": "market.v_property_indices",
}
