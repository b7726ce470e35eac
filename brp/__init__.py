"""The library of bank-risk-platform. Importing it sets no variable, reads no file and makes no folder.

The names here are public, and are what a reader of your own needs. Everything in the subpackages may change.
"""

from brp.domain.errors import Code, PlatformError
from brp.domain.reading.text import decode

__all__ = ["Code", "PlatformError", "decode"]
