"""The built-in write-backs, each under the name of its flow."""

from brp.domain.delivery.dated import PROPERTY_MIRROR, SWAP_RATES
from brp.domain.delivery.fx_rates import FX_RATES
from brp.domain.delivery.mirror import AnyMirror

MIRRORS: dict[str, AnyMirror] = {mirror.name: mirror for mirror in (FX_RATES, SWAP_RATES, PROPERTY_MIRROR)}
