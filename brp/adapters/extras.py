"""The optional extras, which are installed separately. The core imports none of them until it is asked for."""

from importlib.util import find_spec
from typing import Literal

from brp.domain.errors import Code, PlatformError

Extra = Literal["ticks", "categorisation"]
_MODULES = {
    "ticks": ("confluent_kafka", "fastavro", "pyiceberg"),
    "categorisation": ("rapidfuzz", "sklearn", "xgboost"),
}


def is_installed(extra: Extra) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: Extra) -> None:
    if not is_installed(extra):
        remedy = f"Run pip install -c constraints.txt '.[{extra}]' in the checkout, or pip install 'PATH.whl[{extra}]'."
        raise PlatformError(Code.EXTRA_MISSING, f"this needs the extra {extra}", remedy)
