"""Imports large libraries without slowing a process, and checks that an optional extra is installed."""

import gc
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Literal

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


def put_off(*names: str) -> AbstractContextManager[None]:
    """Have these modules, if they are imported meanwhile, run only when something in them is first used."""

    def stand_in(name: str) -> ModuleType:
        def attribute(wanted: str) -> object:
            if sys.modules.get(name) is module:
                del sys.modules[name]
            return getattr(import_module(name), wanted)

        module = ModuleType(name)
        vars(module)["__getattr__"] = attribute
        return module

    return _in_place({name: stand_in(name) for name in names})


def as_if_missing(*names: str) -> AbstractContextManager[None]:
    """Have a library that is imported meanwhile do without these optional modules, unless they are loaded already."""
    return _in_place(dict.fromkeys(names))


@contextmanager
def _in_place(modules: dict[str, Any]) -> Iterator[None]:
    for name, module in modules.items():
        sys.modules.setdefault(name, module)
    try:
        yield
    finally:
        for name, module in modules.items():
            if name in sys.modules and sys.modules[name] is module:
                del sys.modules[name]


def is_installed(extra: Extra) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: Extra) -> None:
    if not is_installed(extra):
        remedy = f"Run pip install -c constraints.txt '.[{extra}]' in the checkout, or pip install 'PATH.whl[{extra}]'."
        raise PlatformError(Code.EXTRA_MISSING, f"this needs the extra {extra}", remedy)
