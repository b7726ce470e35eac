"""Arguments that several commands take."""

from datetime import datetime
from typing import Annotated

import typer

from domain.errors import UsageError
from domain.validation import currency_pair

PairArgument = Annotated[str | None, typer.Argument(metavar="[BASE/QUOTE]", help="One pair, such as NZD/USD.")]
On = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The rate for that date.")
]


def parse_pair(text: str | None) -> tuple[str, str] | None:
    try:
        return currency_pair(text) if text else None
    except ValueError as error:
        raise UsageError(str(error)) from error
