"""The two tick feeds: FX rates and bond prices."""

from dataclasses import dataclass
from datetime import timedelta

LATE_AFTER = timedelta(minutes=5)
RETENTION = timedelta(days=366)
LOWEST_YIELD, HIGHEST_YIELD = -1, 100
"""A yield, in per cent, must lie strictly between these bounds."""


@dataclass(frozen=True, eq=False)
class Feed:
    table: str
    dataset: str
    """The quality monitor knows the feed by this name."""
    record: str
    """This is the name of the feed's Avro record."""
    fields: dict[str, str]
    """This maps a message's fields, in order, to their Avro types."""
    identity: tuple[str, ...]
    """A tick that equals a stored one in all these columns is a resend. The first column names the series."""


FX = Feed(
    table="fx_rates",
    dataset="fx_ticks",
    record="FXRate",
    fields={"currency_pair": "string", "rate": "double", "timestamp": "long", "source": "string"},
    identity=("currency_pair", "timestamp", "rate", "bid", "ask", "source"),
)
BONDS = Feed(
    table="bond_prices",
    dataset="bond_ticks",
    record="BondPrice",
    fields={"bond_isin": "string", "price": "double", "yield": "double", "timestamp": "long"},
    identity=("bond_isin", "timestamp", "price", "yield"),
)
FEEDS = (FX, BONDS)
