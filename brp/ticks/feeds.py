"""The two feeds."""

from dataclasses import dataclass
from datetime import timedelta

LATE_AFTER = timedelta(minutes=5)
RETENTION = timedelta(days=366)
LOWEST_YIELD, HIGHEST_YIELD = -1, 100
"""Per cent; neither is itself allowed."""


@dataclass(frozen=True, eq=False)
class Feed:
    table: str
    dataset: str
    """Its name to the quality monitor."""
    record: str
    fields: dict[str, str]
    """Of a message, in order, with their Avro types."""
    identity: tuple[str, ...]
    """The stored columns in which a resend equals the tick that it repeats. The first names the series."""


FX = Feed(
    "fx_rates",
    "fx_ticks",
    "FXRate",
    {"currency_pair": "string", "rate": "double", "timestamp": "long", "source": "string"},
    ("currency_pair", "timestamp", "rate", "bid", "ask", "source"),
)
BONDS = Feed(
    "bond_prices",
    "bond_ticks",
    "BondPrice",
    {"bond_isin": "string", "price": "double", "yield": "double", "timestamp": "long"},
    ("bond_isin", "timestamp", "price", "yield"),
)
FEEDS = (FX, BONDS)
