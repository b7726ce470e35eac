"""`brp categorise` and `brp categories`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from blocks.categorisation.privacy import with_customer_data
from blocks.identity import who
from blocks.platform import Platform
from blocks.process import prepare_for_prefect
from blocks.settings import read_settings
from blocks.warehouse.decisions import Signature
from blocks.warehouse.statements import query
from cli.changes import Reason
from cli.output import Format, FormatOption, note, print_rows
from domain.categorisation.categories import category_of, known_categories
from domain.categorisation.events import PAYLOAD
from domain.errors import Code, PlatformError, UsageError
from domain.rows import counted

app = typer.Typer(help="Transaction categories: postings, labels, corrections, models and maps.", no_args_is_help=True)
File = Annotated[Path, typer.Argument(readable=False, help="A CSV or workbook with a description column.")]
DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")]
Mark = Annotated[Literal["point", "comma"] | None, typer.Option("--decimal-mark", help="How to read 1,234.")]
_BRIEF = ["description", "merchant_name", "category_l1", "category_l2", "categorisation_confidence", "routing"]
_MOST_NOTES = 20


def categorise(file: File, day_first: DayFirst = None, mark: Mark = None, style: FormatOption = Format.TABLE) -> None:
    """Print the merchant and the category of each transaction in a file. Nothing is stored."""
    with _customers() as platform:
        from blocks.categorisation.postings import preferences
        from tasks.categorisation import new_enricher, with_champion

        rows = _read(file, day_first, mark)
        with platform.warehouse.reading() as session:
            enricher, corrections = with_champion(session, new_enricher(platform.settings)), preferences(session)
        columns = [*PAYLOAD, "routing", "category_source", "description", "error"]
        kept = ("posting_id", "customer_id", "description", "error")
        enriched = enricher.enrich(rows, corrections).select(columns).to_dicts()
    shown = [{name: None if row["error"] and name not in kept else row[name] for name in columns} for row in enriched]
    print_rows(shown, columns, style, [*_BRIEF, *["error"] * any(row["error"] for row in shown)])
    _note_rejects(rows)


@app.command("list")
def list_categories(style: FormatOption = Format.TABLE) -> None:
    """Every category."""
    levels = [name.split("/") for name in sorted(known_categories()) if "/" in name or name == "OTHER"]
    rows = [{"category_l1": first, "category_l2": next(iter(rest), None)} for first, *rest in levels]
    print_rows(rows, list(rows[0]), style)


@app.command()
def post(file: File, day_first: DayFirst = None, mark: Mark = None) -> None:
    """Add a file's transactions to risk_customer.postings, for the categorise flow."""
    with _customers() as platform:
        from domain.categorisation.postings import FIELDS

        rows = _read(file, day_first, mark, required=["posting_id", "customer_id"])
        good = rows.filter(rows["error"].is_null()).select(*FIELDS, arrived_at=platform.now())
        with platform.warehouse.writing() as session:
            session.append_frame("risk_customer.postings", good)
    _finish(f"Added {counted(good.height, 'posting')}", rows)


@app.command()
def label(file: File, day_first: DayFirst = None, mark: Mark = None) -> None:
    """Add a file's transactions, with their category_l1 and any category_l2, to what retrain learns from."""
    with _customers() as platform:
        import polars as pl

        from blocks.categorisation.postings import append_labels

        rows = _read(file, day_first, mark, more=["category_l1", "category_l2"])
        labels = pl.Series(
            [category_of(*each) for each in rows.select("category_l1", "category_l2").rows()], dtype=pl.String
        )
        unknown = pl.when(labels.is_null()).then(pl.lit("the category is not one that `brp categories list` gives"))
        rows = rows.with_columns(label=labels, error=pl.coalesce("error", unknown))
        good = rows.filter(pl.col("error").is_null()).sort("posted_at", maintain_order=True)
        source = sha256(good.write_csv().encode()).hexdigest()
        with platform.warehouse.writing() as session:
            is_new = not session.value(query("customers.has_labels_from"), source=source)
            append_labels(session, good if is_new else good.clear(), source, platform.now())
    _finish(f"Added {counted(good.height, 'label')}" if is_new else "These labels were added before", rows)


@app.command()
def correct(posting_id: str, category: Annotated[str, typer.Argument(help="Such as EATING_OUT/CAFE.")]) -> None:
    """Record a customer's correction. The categorise flow applies it, and to their later postings at that merchant."""
    if not (name := category_of(*category.split("/", 1))):
        raise UsageError(f"there is no category {category}", "`brp categories list` gives them.")
    with _customers() as platform, platform.warehouse.writing() as session:
        if not session.value(query("customers.has_posting"), posting_id=posting_id):
            raise PlatformError(Code.ID_NOT_FOUND, "no such posting has been categorised", "Check its posting_id.")
        first, _, second = name.partition("/")
        row = {
            "posting_id": posting_id,
            "category_l1": first,
            "category_l2": second or None,
            "corrected_at": platform.now(),
        }
        session.append("risk_customer.customer_corrections", [row])
    print(f"Recorded {name}.")


@app.command()
def models(style: FormatOption = Format.TABLE) -> None:
    """Every model with its card, the newest first. The first that was not rejected is the champion."""
    with _customers() as platform, platform.warehouse.reading() as session:
        columns, rows = session.table(query("customers.versions"))
    print_rows(
        [row | {"card": json.loads(row["card"])} for row in rows], columns, style, [c for c in columns if c != "card"]
    )


@app.command()
def restore(version: Annotated[str, typer.Argument(help="An earlier champion, or starter.")], reason: Reason) -> None:
    """Roll back to an earlier model."""
    with _customers() as platform, platform.warehouse.writing() as session:
        from blocks.categorisation import models

        models.restore(session, version, Signature(who(platform.settings, session), reason, platform.now()))
    print(f"{version} is the champion again.")


@app.command()
def maps() -> None:
    """Put a map in S3 for each location of BRP_MERCHANT_DIRECTORY that has none, and print it with their paths."""
    from blocks.categorisation.maps import make_map
    from blocks.files import read_file
    from domain.categorisation.directory import COLUMNS, read_directory

    if not (settings := read_settings()).merchant_directory:
        raise PlatformError(Code.ENV_MISSING, "maps need BRP_MERCHANT_DIRECTORY")
    rows = read_directory(read_file(settings.merchant_directory))
    for row in rows:
        if row["location"] and row["latitude"] and not row["map_path"]:
            row["map_path"] = make_map(settings, row)
        row |= {name: row[name] and Decimal(row[name]) for name in ("latitude", "longitude")}
    print_rows(rows, COLUMNS, Format.CSV)


@contextmanager
def _customers() -> Iterator[Platform]:
    prepare_for_prefect()
    with with_customer_data(Platform(read_settings())) as platform:
        yield platform


def _read(file: Path, day_first: bool | None, mark: Any, more: Sequence[str] = (), required: Sequence[str] = ()) -> Any:
    from blocks.files import read_file
    from domain.categorisation import postings
    from domain.reading.spelling import Spelling

    text, separator = postings.read_file(read_file(file), more)
    return postings.typed(text, Spelling(day_first, mark), separator, required)


def _note_rejects(rows: Any) -> None:
    rejected = rows.drop_nulls("error")
    for location, error in rejected.head(_MOST_NOTES).select("location", "error").rows():
        note(f"Rejected {location}: {error}")
    if rejected.height > _MOST_NOTES:
        note(f"And {rejected.height - _MOST_NOTES:,} more.")


def _finish(line: str, rows: Any) -> None:
    _note_rejects(rows)
    if not rows["error"].has_nulls():
        raise PlatformError(Code.NO_GOOD_ROWS, "the file has no good row", "Mend it, and add it again.")
    print(f"{line}.")
