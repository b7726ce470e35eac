"""The library of bank-risk-platform. Importing it sets no variable, reads no file and makes no folder.

The names here are public: `connect` and what it gives, `categorise`, and what a reader of your own needs. Everything
in the subpackages may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from brp.core.errors import Code, PlatformError
from brp.core.text import decode

if TYPE_CHECKING:
    from brp.answers.curves import CurvePoint
    from brp.answers.fx import Conversion, SpotRate
    from brp.answers.lineage import Original
    from brp.answers.periods import PeriodRates
    from brp.api import Rates, categorise, connect

__all__ = [
    "Code",
    "Conversion",
    "CurvePoint",
    "Original",
    "PeriodRates",
    "PlatformError",
    "Rates",
    "SpotRate",
    "Step",
    "categorise",
    "connect",
    "decode",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the API when it is first used, so that the flows and the commands do not pay for it."""
        if name not in __all__:
            raise AttributeError(f"module 'brp' has no attribute '{name}'")
        return getattr(import_module("brp.api"), name)
