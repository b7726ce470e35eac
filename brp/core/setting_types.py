"""Reads and checks the kinds of value that people type for settings."""

import calendar
import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import NoDecode

from brp.core.validation import CronLine, currency_pair, provider_name, read_schedule
from brp.core.vocabulary import any_tenor, benchmark_name, country_code, curve_tenor


def _listed(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _currency(code: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code):
        raise ValueError("a currency is three letters")
    return code.upper()


def split_addresses(text: str) -> list[str]:
    """List the addresses in a text. An address may hold commas, so one parts two only before a space or a scheme."""
    found = re.split(r"[,;]*\s[\s,;]*|[,;]+(?=\w+://|$)", text)
    return list(dict.fromkeys(filter(None, found)))


def _topic(arn: str) -> str:
    if not re.fullmatch(r"(?i)none|arn:aws[a-z-]*:sns:[a-z0-9-]+:[0-9]+:[\w.-]+", arn.strip()):
        raise ValueError("must be like arn:aws:sns:ap-southeast-2:123456789012:alerts, or none")
    return arn.strip()


def _site(url: str) -> str:
    if not re.fullmatch(r"(?i)https?://([\w.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?", url.strip()):
        raise ValueError("must start with https:// or http:// and have no path, as in https://rates.bank.example")
    return url.strip().rstrip("/").lower()


def _bucket_folder(text: str) -> str:
    if not re.fullmatch(r"(s3://)?[a-z0-9][a-z0-9.-]+(/\S*)?", text.strip()):
        raise ValueError("must be a bucket, or a folder such as s3://bucket/quality")
    return text.strip().removeprefix("s3://").rstrip("/")


def _identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name.strip()):
        raise ValueError("must be a plain name of letters, digits and underscores")
    return name.strip()


def _schedules(value: Any) -> Any:
    """Parse entries such as `ecb=30 16 * * 1-5 Europe/Berlin`. Semicolons separate them, since cron uses commas."""
    if not isinstance(value, str):
        return value
    entries = (entry.partition("=") for entry in value.split(";") if entry.strip())
    return {provider_name(name): read_schedule(schedule) for name, _, schedule in entries}


def _month(value: Any) -> Any:
    """Take a month's name, or its first three letters, as its number."""
    names = [name.lower() for name in calendar.month_name]
    text = str(value).strip().lower()
    return next((number for number, name in enumerate(names) if text in (name, name[:3]) and name), value)


def _limits(value: Any) -> Any:
    """Parse a list of `SUBJECT=SIZE` entries. A size of `off` becomes None."""
    if not isinstance(value, str):
        return value
    entries = (entry.upper().partition("=") for entry in _listed(value))
    return {name.strip(): None if size.strip() == "OFF" else size.strip() for name, _, size in entries}


def _ranges(value: Any) -> Any:
    """Parse a list of entries such as `NZD/USD=0.4..0.9`. A range of `off` becomes None."""
    if not isinstance(value, str):
        return value
    entries = (entry.upper().partition("=") for entry in _listed(value))
    ranges = {name.strip(): _bounds(text.strip()) for name, _, text in entries}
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
Pair = Annotated[tuple[str, str], BeforeValidator(lambda pair: currency_pair(pair) if isinstance(pair, str) else pair)]
Identifier = Annotated[str, AfterValidator(_identifier)]
Names = Annotated[
    tuple[Annotated[str, AfterValidator(provider_name)], ...],
    NoDecode,
    BeforeValidator(_listed),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
Currencies = Annotated[tuple[Annotated[str, AfterValidator(_currency)], ...], NoDecode, BeforeValidator(_listed)]
Pairs = Annotated[tuple[Pair, ...], NoDecode, BeforeValidator(_listed)]
CurveTenors = Annotated[tuple[Annotated[str, AfterValidator(curve_tenor)], ...], NoDecode, BeforeValidator(_listed)]
Tenors = Annotated[tuple[Annotated[str, AfterValidator(any_tenor)], ...], NoDecode, BeforeValidator(_listed)]
Benchmarks = Annotated[tuple[Annotated[str, AfterValidator(benchmark_name)], ...], NoDecode, BeforeValidator(_listed)]
Countries = Annotated[tuple[Annotated[str, AfterValidator(country_code)], ...], NoDecode, BeforeValidator(_listed)]
Schedules = Annotated[dict[str, CronLine], NoDecode, BeforeValidator(_schedules)]
Month = Annotated[int, Field(ge=1, le=12), BeforeValidator(_month)]
Texts = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)]
Limits = Annotated[dict[str, Size | None], NoDecode, BeforeValidator(_limits)]
Ranges = Annotated[dict[str, tuple[Decimal, Decimal] | None], NoDecode, BeforeValidator(_ranges)]
Topic = Annotated[str, AfterValidator(_topic)]
Site = Annotated[str, AfterValidator(_site)]
BucketFolder = Annotated[str, AfterValidator(_bucket_folder)]
ANY_CASE = BeforeValidator(_lower)
