"""What the commands that change a rate have in common."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from blocks.identity import who
from blocks.platform import Platform
from blocks.process import may_have_server, prepare_for_prefect
from blocks.settings import read_settings
from blocks.warehouse.decisions import Signature
from blocks.warehouse.session import Session
from domain.errors import UsageError


def _stated(reason: str) -> str:
    if not reason.strip():
        raise UsageError("--reason is empty")
    return reason.strip().encode(errors="backslashreplace").decode()


Reason = Annotated[str, typer.Option(help="Why, for the record.", callback=_stated)]


@contextmanager
def signing(reason: str) -> Iterator[tuple[Platform, Session, Signature]]:
    """One transaction, in the name of whoever is running the command."""
    platform = Platform(read_settings())
    with platform.warehouse.writing() as session:
        yield platform, session, Signature(who(platform.settings, session), reason, platform.now())


def announce(platform: Platform, datasets: Collection[str]) -> None:
    """So that an automation starts their write-backs."""
    prepare_for_prefect()
    if datasets and may_have_server():
        from blocks import signals

        for dataset in datasets:
            signals.signal(signals.DATA_CHANGED, platform.settings.env, dataset)
