"""Every suite, by dataset."""

from expectations.fx_spot import FX_SPOT

SUITES = {"fx_spot": FX_SPOT}
