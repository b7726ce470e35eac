"""What the commands that change a rate have in common."""

from collections.abc import Collection
from typing import Annotated

import typer

from blocks.platform import Platform
from blocks.process import may_have_server, prepare_for_prefect
from domain.errors import UsageError


def _stated(reason: str) -> str:
    if not reason.strip():
        raise UsageError("--reason is empty")
    return reason.strip().encode(errors="backslashreplace").decode()


Reason = Annotated[str, typer.Option(help="Why, for the record.", callback=_stated)]


def announce(platform: Platform, datasets: Collection[str]) -> None:
    """So that an automation starts their write-backs."""
    prepare_for_prefect()
    if datasets and may_have_server():
        from blocks import signals

        for dataset in datasets:
            signals.signal(signals.DATA_CHANGED, platform.settings.env, dataset)
