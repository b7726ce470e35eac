"""Every dataset, by name."""

from domain.datasets.fx_forward import FX_FORWARD
from domain.datasets.fx_spot import FX_SPOT
from domain.datasets.interest import BENCHMARK_RATES, OIS_CURVE, SWAP_CURVE
from domain.datasets.property_indices import PROPERTY_INDICES

DATASETS = {
    dataset.name: dataset for dataset in (FX_SPOT, FX_FORWARD, SWAP_CURVE, OIS_CURVE, BENCHMARK_RATES, PROPERTY_INDICES)
}
