"""Keeps large libraries from slowing the start and the end of a process."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import LazyLoader, find_spec, module_from_spec


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Pause the collector while large libraries are imported, and then have it pass over all that they made.

    Their objects live as long as the process. Searching them for garbage takes a third of the import's time, a tenth
    of a second in each later full collection, and about a second at exit.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def put_off(name: str) -> None:
    """Have a package's submodule, such as `scipy.stats`, run only when something in it is first used."""
    if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        package, _, attribute = name.rpartition(".")
        setattr(sys.modules[package], attribute, module)
