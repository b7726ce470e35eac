"""The kinds of value that settings take, as people type them."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import NoDecode

from brp.domain.holds.subjects import subject
from brp.domain.validation import currency_pair, provider_name


def _listed(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _currency(code: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code):
        raise ValueError("a currency is three letters")
    return code.upper()


def _topic(arn: str) -> str:
    if not re.fullmatch(r"(?i)none|arn:aws[a-z-]*:sns:[a-z0-9-]+:[0-9]+:[\w.-]+", arn.strip()):
        raise ValueError("must be like arn:aws:sns:ap-southeast-2:123456789012:alerts, or none")
    return arn.strip()


def _identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name.strip()):
        raise ValueError("must be a plain name of letters, digits and underscores")
    return name.strip()


def _limits(value: Any) -> Any:
    """Parse a list of `SUBJECT=SIZE` entries. A size of `off` becomes None."""
    if not isinstance(value, str):
        return value
    entries = (entry.upper().partition("=") for entry in _listed(value))
    return {subject(name.strip()): None if size.strip() == "OFF" else size.strip() for name, _, size in entries}


def _ranges(value: Any) -> Any:
    """Parse a list of entries such as `NZD/USD=0.4..0.9`. A range of `off` becomes None."""
    if not isinstance(value, str):
        return value
    entries = (entry.upper().partition("=") for entry in _listed(value))
    ranges = {subject(name.strip()): _bounds(text.strip()) for name, _, text in entries}
    if ranges.get("FX_SPOT"):
        raise ValueError("no one range fits every pair: name a pair, or write fx_spot=off")
    return ranges


def _bounds(text: str) -> tuple[Decimal, Decimal] | None:
    if text == "OFF":
        return None
    found = re.fullmatch(r"(-?[0-9]+(?:\.[0-9]+)?) *\.\. *(-?[0-9]+(?:\.[0-9]+)?)", text)
    if not found or Decimal(found[1]) >= Decimal(found[2]):
        raise ValueError("a range is a lowest and a highest value, such as NZD/USD=0.4..0.9, or off")
    return Decimal(found[1]), Decimal(found[2])


Size = Annotated[Decimal, Field(gt=0, le=10_000)]
Identifier = Annotated[str, AfterValidator(_identifier)]
Names = Annotated[
    tuple[Annotated[str, AfterValidator(provider_name)], ...],
    NoDecode,
    BeforeValidator(_listed),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
Currencies = Annotated[tuple[Annotated[str, AfterValidator(_currency)], ...], NoDecode, BeforeValidator(_listed)]
Pair = Annotated[tuple[str, str], BeforeValidator(lambda pair: currency_pair(pair) if isinstance(pair, str) else pair)]
Pairs = Annotated[tuple[Pair, ...], NoDecode, BeforeValidator(_listed)]
Texts = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)]
Limits = Annotated[dict[str, Size | None], NoDecode, BeforeValidator(_limits)]
Ranges = Annotated[dict[str, tuple[Decimal, Decimal] | None], NoDecode, BeforeValidator(_ranges)]
Topic = Annotated[str, AfterValidator(_topic)]
ANY_CASE = BeforeValidator(_lower)
