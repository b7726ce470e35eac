"""`brp categorise` and `brp categories`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from hashlib import md5, sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from brp.bootstrap import Platform, bootstrap
from brp.categorisation.categories import category_of, known_categories
from brp.categorisation.postings import customer_warehouse, private_errors
from brp.changes.ledger import Signature
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import counted
from brp.warehouse.schema import query
from brp.warehouse.session import Warehouse
from cli.changes import DryRun, Reason
from cli.output import Format, FormatOption, group, note, print_rows

if TYPE_CHECKING:
    import polars as pl

    from brp.categorisation.statements import Reading

File = Annotated[Path, typer.Argument(readable=False, help="A bank's export, or a table with a description column.")]
Postings = Annotated[Path, typer.Argument(readable=False, help="A table with posting_id, customer_id and description.")]
DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")]
Mark = Annotated[Literal["point", "comma"] | None, typer.Option("--decimal-mark", help="How to read 1,234.")]
MoneyOut = Annotated[
    Literal["positive", "negative"] | None, typer.Option("--money-out", help="The sign of a purchase's amount.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="FIELD=HEADING", help="Which column holds a field. With no header, give its number."
    ),
]
_BRIEF = [
    "description",
    "kind",
    "merchant_name",
    "locality",
    "category_l1",
    "category_l2",
    "categorisation_confidence",
    "routing",
]
_MOST_NOTES = 20
_POSTINGS = "risk_customer.postings"


def categorise(
    file: File,
    day_first: DayFirst = None,
    mark: Mark = None,
    money_out: MoneyOut = None,
    column: Columns = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Print the kind, the merchant, the place and the category of each transaction in a file. Nothing is stored."""
    with customers() as (platform, warehouse):
        from brp.categorisation.batches import categorise_rows

        rows = _read(file, _reading(day_first, mark, money_out, column))
        results = categorise_rows(rows, warehouse, platform.settings)
    print_rows(results.to_dicts(), results.columns, style, [*_BRIEF, *["error"] * results["error"].is_not_null().any()])
    _note_rejects(rows)


def post(
    file: Postings, day_first: DayFirst = None, mark: Mark = None, money_out: MoneyOut = None, column: Columns = None
) -> None:
    """Add a file's transactions to risk_customer.postings, for the categorise flow."""
    with customers() as (platform, warehouse):
        from brp.categorisation.postings import FIELDS

        if (table := platform.settings.postings_table).lower() != _POSTINGS:
            raise UsageError(f"the flow reads {table}, and would never see these", "Add them to that table instead.")
        rows = _read(file, _reading(day_first, mark, money_out, column), required=["posting_id", "customer_id"])
        good = rows.filter(rows["error"].is_null()).select(*FIELDS, arrived_at=platform.now())
        with warehouse.writing() as session:
            session.append_frame(_POSTINGS, good)
    _finish(f"Added {counted(good.height, 'posting')}", rows)


def label(
    file: File, day_first: DayFirst = None, mark: Mark = None, money_out: MoneyOut = None, column: Columns = None
) -> None:
    """Add a file's transactions, with their category_l1 and any category_l2, to what retrain learns from."""
    with customers() as (platform, warehouse):
        import polars as pl

        from brp.categorisation.categories import labels_of
        from brp.categorisation.postings import append_labels

        rows = _read(file, _reading(day_first, mark, money_out, column), more=["category_l1", "category_l2"])
        labels = labels_of(rows["category_l1"], rows["category_l2"])
        unknown = pl.when(labels.is_null()).then(pl.lit("the category is not one that `brp categories list` gives"))
        rows = rows.with_columns(label=labels, error=pl.coalesce("error", unknown))
        good = rows.filter(pl.col("error").is_null()).sort("posted_at", maintain_order=True)
        source = sha256(good.write_csv().encode()).hexdigest()
        with warehouse.writing() as session:
            is_new = not session.value(query("customers.has_labels_from"), source=source)
            append_labels(session, good if is_new else good.clear(), source, platform.now())
    _finish(f"Added {counted(good.height, 'label')}" if is_new else "These labels were added before", rows)


def _reading(day_first: DayFirst, mark: Mark, money_out: MoneyOut, columns: Columns) -> Reading:
    from brp.categorisation.statements import READABLE, Reading
    from brp.files.cells import Spelling

    headings = {}
    for text in columns or ():
        name, _, heading = (part.strip() for part in text.partition("="))
        name = {"date": "posted_at"}.get(name.lower(), name.lower())
        if not heading:
            raise UsageError(f"--column {text} is not FIELD=HEADING", f"The fields are {', '.join(READABLE)}.")
        headings[name] = heading
    return Reading(Spelling(day_first, mark), money_out, headings)


def _read(file: Path, reading: Reading, more: Sequence[str] = (), required: Sequence[str] = ()) -> pl.DataFrame:
    from brp.categorisation.statements import read_statement
    from brp.files.containers import read_file

    rows, bank, unread = read_statement(read_file(file), reading, more, required)
    for line in unread:
        note(line)
    if bank:
        note(f"Read as an export from {bank}.")
    elif reading.columns and rows["amount"].is_null().all():
        note("No amounts were found, so nothing tells money in from money out. --column amount=HEADING names them.")
    return rows


def _note_rejects(rows: pl.DataFrame) -> None:
    rejected = rows.drop_nulls("error")
    for location, error in rejected.head(_MOST_NOTES).select("location", "error").rows():
        note(f"Rejected {location}: {error}")
    if rejected.height > _MOST_NOTES:
        note(f"And {rejected.height - _MOST_NOTES:,} more.")


def _finish(line: str, rows: pl.DataFrame) -> None:
    _note_rejects(rows)
    if not rows["error"].has_nulls():
        raise PlatformError(Code.NO_GOOD_ROWS, "the file has no good row", "Mend it, and add it again.")
    print(f"{line}.")


def list_(style: FormatOption = Format.TABLE) -> None:
    """Every category."""
    levels = [name.split("/") for name in sorted(known_categories()) if "/" in name or name == "OTHER"]
    rows = [{"category_l1": first, "category_l2": next(iter(rest), None)} for first, *rest in levels]
    print_rows(rows, list(rows[0]), style)


def correct(posting_id: str, category: Annotated[str, typer.Argument(help="Such as EATING_OUT/CAFE.")]) -> None:
    """Record a customer's correction. The categorise flow applies it, and to their later postings at that merchant."""
    if not (name := category_of(*category.split("/", 1))):
        raise UsageError(f"there is no category {category}", "`brp categories list` gives them.")
    with customers() as (platform, warehouse), warehouse.writing() as session:
        digest = md5(posting_id.encode(errors="replace"), usedforsecurity=False).hexdigest()
        if not session.value(query("customers.has_posting"), digest=digest):
            raise PlatformError(Code.ID_NOT_FOUND, "no such posting has been categorised", "Check its posting_id.")
        first, _, second = name.partition("/")
        row = {"posting_id": posting_id, "category_l1": first, "category_l2": second or None}
        session.append("risk_customer.customer_corrections", [row | {"corrected_at": platform.now()}])
    print(f"Recorded {name}. The categorise flow applies it.")


def models(style: FormatOption = Format.TABLE) -> None:
    """Every model with its card, the newest first. The first that was not rejected is the champion."""
    with customers() as (_, warehouse), warehouse.reading() as session:
        columns, rows = session.table(query("customers.versions"))
    rows = [row | {"card": json.loads(row["card"])} for row in rows]
    print_rows(rows, columns, style, [name for name in columns if name != "card"])


def restore(version: Annotated[str, typer.Argument(help="An earlier champion, or starter.")], reason: Reason) -> None:
    """Roll back to an earlier model."""
    with customers() as (platform, warehouse), warehouse.writing() as session:
        from brp.categorisation import champion

        champion.restore(session, version, Signature(warehouse.identity(), reason, platform.now()))
    print(f"{version} is the champion again.")


def promote(version: Annotated[str, typer.Argument(help="A model that was rejected.")], reason: Reason) -> None:
    """Overrule a contest, and make its challenger the champion."""
    with customers() as (platform, warehouse), warehouse.writing() as session:
        from brp.categorisation import champion

        champion.promote(session, version, Signature(warehouse.identity(), reason, platform.now()))
    print(f"{version} is the champion.")


def places(
    files: Annotated[list[Path], typer.Argument(readable=False, help="Overture's Parquet, or a table with names.")],
    dry_run: DryRun = False,
) -> None:
    """Import a list of places, which names and categorises the shops in it. It replaces any earlier list."""
    with customers() as (platform, warehouse):
        from brp.categorisation.champion import record_places
        from brp.categorisation.place_files import read_places
        from brp.categorisation.places import Places

        rows, notes = read_places(files)
        found = Places.of(rows)
        for line in notes:
            note(line)
        if not dry_run:
            with warehouse.writing() as session:
                record_places(session, found, warehouse.identity(), platform.now())
    print(f"{'Would import' if dry_run else 'Imported'} {counted(found.rows.height, 'place')}.")


def maps() -> None:
    """Put a map in S3 for each location of BRP_MERCHANT_DIRECTORY that has none, and print it with their paths."""
    from brp.categorisation.directory import COLUMNS, make_map, read_directory
    from brp.files.containers import read_file

    if not (settings := bootstrap().settings).merchant_directory:
        raise PlatformError(Code.ENV_MISSING, "maps need BRP_MERCHANT_DIRECTORY")
    rows = read_directory(read_file(settings.merchant_directory))
    for row in rows:
        if row["location"] and row["latitude"] and not row["map_path"]:
            row["map_path"] = make_map(settings, row)
        row |= {name: row[name] and Decimal(row[name]) for name in ("latitude", "longitude")}
    print_rows(rows, COLUMNS, Format.CSV)


@contextmanager
def customers() -> Iterator[tuple[Platform, Warehouse]]:
    """Yield the platform, and its warehouse under the role for customer data. Keep that data out of any error."""
    platform = bootstrap()
    warehouse = customer_warehouse(platform.warehouse)
    with private_errors():
        yield platform, warehouse


categories = group(
    "Transaction categories: postings, labels, corrections, models, places and maps.",
    *(list_, post, label, correct, models, restore, promote, places, maps),
)
