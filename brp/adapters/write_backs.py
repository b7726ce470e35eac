"""Reads the file of declared write-backs."""

from pathlib import Path

from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.delivery.declaration import read_declarations
from brp.domain.delivery.declared import declared_mirror
from brp.domain.delivery.mirror import AnyMirror
from brp.domain.errors import Code, PlatformError
from brp.domain.reading.text import decode


def read_write_backs(path: Path | None) -> dict[str, AnyMirror]:
    """Give the built-in write-backs, and then those that the file declares, each by its name."""
    try:
        declarations = read_declarations(decode(path.expanduser().read_bytes())) if path else {}
    except OSError as error:
        raise PlatformError(Code.SETTING_INVALID, f"BRP_WRITEBACKS: {path}: {error.strerror}") from error
    return MIRRORS | {name: declared_mirror(name, declared) for name, declared in declarations.items()}
