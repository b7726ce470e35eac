"""Every dataset, by name."""

from domain.datasets.fx_spot import FX_SPOT

DATASETS = {dataset.name: dataset for dataset in (FX_SPOT,)}
