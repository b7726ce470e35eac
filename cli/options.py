"""Arguments that several commands take."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from brp.domain.errors import UsageError
from brp.domain.validation import currency_pair

PairArgument = Annotated[str | None, typer.Argument(metavar="[BASE/QUOTE]", help="One pair, such as NZD/USD.")]
On = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The rate for that date.")
]


def required_pair(text: str) -> tuple[str, str]:
    try:
        return currency_pair(text)
    except ValueError as error:
        raise UsageError(str(error)) from error


def parse_pair(text: str | None) -> tuple[str, str] | None:
    return required_pair(text) if text else None


def parse_time(text: str) -> datetime:
    try:
        if (moment := datetime.fromisoformat(text.strip().upper())).tzinfo:
            return moment.astimezone(UTC)
    except (OverflowError, ValueError):
        pass
    raise UsageError(f"{text} is not a time with its zone", "Write it as 2026-11-23T18:00Z or 2026-11-24T07:00+13:00.")


AsOf = Annotated[
    datetime | None,
    typer.Option(parser=parse_time, metavar="TIME", help="As it was known then: an ISO time with its zone."),
]
