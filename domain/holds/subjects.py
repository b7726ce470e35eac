"""What a limit or a range may be set for. A misspelt name is refused, or the default would silently stay."""

from contextlib import suppress

from domain.datasets.vocabulary import BENCHMARKS, BILL_TENORS, CURVE_TENORS
from domain.fx.currencies import real_currencies
from domain.holds.limits import DEFAULTS
from domain.validation import currency_pair

_TENORS = {**dict.fromkeys(["NZ", "AU"], CURVE_TENORS), **dict.fromkeys(BENCHMARKS, ("ON", *BILL_TENORS))}


def subject(text: str) -> str:
    """Spell a subject as `setting_names` does."""
    with suppress(ValueError):
        if set(currencies := currency_pair(text)) <= real_currencies():
            return "/".join(currencies)
    match text.upper().split():
        case [dataset] if dataset.lower() in DEFAULTS:
            return dataset
        case ["FX_FORWARD", *pair] if "/" in (name := subject(" ".join(pair))):
            return f"FX_FORWARD {name}"
        case ["PROPERTY_INDICES", "NZ" | "AU" as name]:
            return f"PROPERTY_INDICES {name}"
        case ["OIS_CURVE", name, *tenor]:
            tenors = CURVE_TENORS
        case [name, *tenor] if name in _TENORS or name.endswith("_OIS"):
            tenors = _TENORS.get(name, CURVE_TENORS)
        case _:
            raise ValueError(f"{text} is not a dataset, a pair, a curve or a benchmark")
    if tenor and " ".join(tenor) not in tenors:
        raise ValueError(f"the tenor in {text} is not one of {', '.join(tenors)}")
    return " ".join([name, *tenor])
