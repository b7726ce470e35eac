"""Imports large libraries without slowing a process, and checks that an optional extra is installed."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Literal

from brp.core.errors import Code, PlatformError

Extra = Literal["ticks", "categorisation"]
_MODULES = {
    "ticks": ("confluent_kafka", "fastavro", "pyiceberg"),
    "categorisation": ("rapidfuzz", "sklearn", "xgboost"),
}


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
    """Have a module, such as `scipy.stats`, run only when something in it is first used.

    Private API: this puts a lazy module in `sys.modules`, on behalf of the library that will import it.
    """
    if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        package, _, attribute = name.rpartition(".")
        if package:
            setattr(sys.modules[package], attribute, module)


def is_installed(extra: Extra) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: Extra) -> None:
    if not is_installed(extra):
        remedy = f"Run pip install -c constraints.txt '.[{extra}]' in the checkout, or pip install 'PATH.whl[{extra}]'."
        raise PlatformError(Code.EXTRA_MISSING, f"this needs the extra {extra}", remedy)
