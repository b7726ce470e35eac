"""Every write-back, by the dataset that it delivers."""

from domain.delivery.fx_rates import FX_RATES

MIRRORS = {mirror.dataset: mirror for mirror in (FX_RATES,)}
