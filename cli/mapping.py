"""`brp map`, which proposes a mapping from a saved reply."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from brp.bootstrap import read_settings
from brp.core.errors import PlatformError, UsageError
from brp.core.text import counted
from brp.core.validation import provider_name
from brp.core.vocabulary import real_currencies
from brp.datasets.dataset import Context
from brp.files.containers import read_file
from brp.sources.mapped import mapped_source
from brp.sources.mapping import read_mappings
from brp.sources.proposing.proposal import propose
from brp.sources.source import Document, read_document
from cli.output import note

_STILL_TO_ADD = (
    "To fetch it, add url and schedule. So that its rates go stale at the right time, add timezone, calendar, fixed_at "
    "and published_by. docs/sources.md describes each key."
)


def propose_mapping(
    file: Annotated[Path, typer.Argument(readable=False, help="A saved reply: CSV, a workbook, JSON or XML.")],
    name: Annotated[str, typer.Option(help="The provider's name.")] = "vendor",
    currency: Annotated[
        str | None,
        typer.Option(help="The currency that the rates are against, or their pair, if the file does not say."),
    ] = None,
) -> None:
    """Print a proposed mapping for a vendor's file, as TOML. Where it has a doubt, it leaves the choice to you."""
    codes = tuple(re.findall("[A-Z]{3}|[A-Z]+", (currency or "").upper()))
    if len(codes) > 2 or not set(codes) <= real_currencies() or (currency and not codes):
        raise UsageError(f"{currency} is neither a currency's code nor a pair", "Write it as NZD or NZD/USD.")
    try:
        name = provider_name(name)
    except ValueError as error:
        raise UsageError(str(error)) from error
    data = read_file(file)
    draft = propose(data, codes)
    toml = draft.as_toml(name, [_STILL_TO_ADD])
    print(toml, end="")
    for line in [f"In doubt: {each}" for each in draft.doubts] or _tried(name, toml, data):
        note(line)


def _tried(name: str, toml: str, data: bytes) -> Iterator[str]:
    """Read the file by the proposed mapping, and say what that gives."""
    settings = read_settings()
    try:
        source = mapped_source(name, name, read_mappings(toml).require_sound()[name])
        publication = read_document(Document(source, name, data), Context(settings.clock(), real_currencies()))
        publication.require_rows()
    except PlatformError as error:
        yield f"This mapping does not read the file yet: {error.cause}. {error.remedy}"
        return
    (batch,) = publication.batches
    series = counted(batch.rows.n_unique(batch.dataset.series), "pair")
    yield f"This mapping reads {counted(batch.rows.height, 'rate')} of {series}, and rejects {batch.rejects.height:,}."
    yield f"Add it to the file that BRP_PROVIDERS names, and check it with `brp ingest {name} FILE --dry-run`."
