"""The newest tick of each pair, as a source of FX spot."""

from brp.domain.sources.mapped import mapped_source
from brp.domain.sources.mapping import ProviderMapping

TICKS = mapped_source("ticks", "ticks", ProviderMapping(dataset="fx_spot", cadence="intraday", decimal_mark="point"))
HEADINGS = ("pair", "mid_rate", "bid_rate", "ask_rate", "valid_at")
