"""Every write-back, by the name of its flow."""

from domain.delivery.dated import PROPERTY_MIRROR, SWAP_RATES
from domain.delivery.fx_rates import FX_RATES

MIRRORS = {"fx_writeback": FX_RATES, "swap_writeback": SWAP_RATES, "property_writeback": PROPERTY_MIRROR}
