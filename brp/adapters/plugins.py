"""Imports a user's own reader, which a mapping names as `module:function`."""

import sys
from importlib import import_module
from pathlib import Path

from brp.domain.errors import Code, PlatformError
from brp.domain.reading.own_records import Reader


def find_reader(providers_file: Path | None, name: str) -> Reader:
    """Import a reader from the installed packages, or else from the folder of the providers file."""
    if providers_file and (folder := str(providers_file.expanduser().absolute().parent)) not in sys.path:
        sys.path.append(folder)
    module, _, function = name.partition(":")
    try:
        reader: Reader = getattr(import_module(module), function)
    except (Exception, SystemExit) as error:
        cause = f"the reader {name} cannot be imported ({type(error).__name__}: {error})"
        remedy = "Install its package, or put its file beside the one that BRP_PROVIDERS names."
        if not (isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")):
            remedy = "Correct the reader's module, or the function's name in the mapping."
        raise PlatformError(Code.MAPPING_INVALID, cause, remedy) from error
    if not callable(reader):
        raise PlatformError(Code.MAPPING_INVALID, f"the reader {name} is not a function")
    return reader
