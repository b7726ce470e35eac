"""The arguments that several commands take, and how the commands that only read see the warehouse."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, date, datetime
from typing import Annotated

import typer

from brp.answers.inquiry import Inquiry
from brp.bootstrap import Platform, bootstrap
from brp.core.errors import UsageError
from brp.core.validation import required_pair
from brp.sample import or_sample
from brp.warehouse.session import Session
from cli.output import note

PairArgument = Annotated[str | None, typer.Argument(metavar="[BASE/QUOTE]", help="One pair, such as NZD/USD.")]
On = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The rate for that date.")
]

From = Annotated[
    datetime | None, typer.Option("--from", formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The first date.")
]
To = Annotated[datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The last date.")]
Provider = Annotated[str | None, typer.Option(help="This provider's rates, whatever the provider order says.")]
AllowStale = Annotated[bool, typer.Option("--allow-stale", help="Give the current rate even if it is stale.")]


def day(option: datetime | None) -> date | None:
    return option.date() if option else None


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


def platform_to_read(*, own_first: bool = False) -> Platform:
    """Return the user's platform or, until they have stored a rate, the bundled sample's.

    With `own_first`, return the user's as soon as they have a warehouse, so that they can see loads that failed.
    """
    own = bootstrap()
    platform = or_sample(own)
    if platform is not own and own_first and (own.folder / "warehouse.duckdb").exists():
        return own
    if platform is not own and sys.stderr.isatty():
        note("This is the bundled sample, since you have loaded nothing yet.")
    return platform


@contextmanager
def reading(*, own_first: bool = False) -> Iterator[tuple[Platform, Session]]:
    platform = platform_to_read(own_first=own_first)
    with platform.warehouse.reading() as session:
        yield platform, session


def asking(as_of: datetime | None = None) -> AbstractContextManager[Inquiry]:
    """Open the warehouse to answer a question about its rates, now or as they were known at a moment."""
    return platform_to_read().inquiring(as_of)
