"""Every suite, by dataset."""

from expectations import dated
from expectations.fx_spot import FX_SPOT

SUITES = {
    "fx_spot": FX_SPOT,
    "fx_forward": dated.FX_FORWARD,
    "swap_curve": dated.SWAP_CURVE,
    "ois_curve": dated.OIS_CURVE,
    "benchmark_rates": dated.BENCHMARK_RATES,
    "property_indices": dated.PROPERTY_INDICES,
}
