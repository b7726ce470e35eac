"""Reads a file of transactions: a bank's export as it was saved, or any table with a description column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from brp.categorisation.postings import FIELDS, MoneyOut, typed
from brp.core.errors import Code, PlatformError, UsageError
from brp.files.cells import Spelling
from brp.files.grids import HEADER_DEPTH
from brp.files.tables import Table, find_headless_table, find_tables, label

READABLE = (*FIELDS, "debit", "credit")
"""A column can be read as any of these. `debit` and `credit` are the two halves of an amount."""
_DATE = re.compile(r"[0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{2,4}(?:[ T][0-9:.]+)?")
_AMOUNT = re.compile(r"[-+(\N{MINUS SIGN}]?\$?[0-9][0-9., ]*\)?")
_NO_NAME = r"(?i)^([0-9X*#. -]+([A-Z]{1,2})?|DEBIT|CREDIT|EFTPOS|(PMT TO |FROM )?F?[CN]?[0-9-]{8,})$"
"""A cell like this holds a card's or an account's number, or a bare channel, where a name might have been."""
_ROWS_THAT_SHOW_A_LAYOUT = 5
_BALANCE = r"(?i)^((opening|closing|available|ledger) balance|(balance )?(brought|carried) forward|balance [bc]/?f)\W*$"
_TOTAL = r"(?i)^((grand|sub)[- ]?)?totals?( (debits|credits|withdrawals|deposits|spent|amount))?\W*$"
_ZERO = r"^[-+]?\$?0*[.,]?0*$"

_NZ_DETAILS = ("Particulars", "Code", "Reference")

_DATE_THEN_AMOUNT = {"posted_at": "1", "amount": "2"}

USUAL_HEADINGS = {
    "description": ("Narrative", "Transaction Details", "Transaction Description", "Details", "Payee", "Merchant"),
    "posted_at": ("Transaction Date", "Date"),
    "amount": ("Transaction Amount", "Amount NZD", "Amount AUD", "Amount ($)"),
    "direction": ("DR/CR", "CR/DR", "Debit/Credit", "Credit/Debit", "D/C"),
    "debit": ("Debit Amount", "Debits", "Withdrawal", "Withdrawals", "Money Out", "Paid Out", "DR"),
    "credit": ("Credit Amount", "Credits", "Deposit", "Deposits", "Money In", "Paid In", "CR"),
}
"""In any file, a field that has no column of its own name is read from the first of these that the file has."""


@dataclass(frozen=True)
class Reading:
    """A reading holds what the user says about a file. Whatever it leaves open is worked out from the file."""

    spelling: Spelling = field(default_factory=Spelling)
    money_out: MoneyOut | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """This gives some fields' headings or, for a file with no header, their column numbers from 1."""

    def __post_init__(self) -> None:
        if unknown := self.columns.keys() - READABLE:
            raise UsageError(f"there is no field {min(unknown)}", f"The fields are {', '.join(READABLE)}.")


def read_statement(
    data: bytes, reading: Reading, more: Sequence[str] = (), required: Sequence[str] = ()
) -> tuple[pl.DataFrame, str | None, list[str]]:
    """Read a file as typed rows. Name the bank whose export it is, if that is a known one, and what is left unread.

    The rows have FIELDS, the columns in `more`, `location` and `error`. The file must have the first column in `more`.
    """
    return _read_tables(_tables(data, reading.columns, more[:1]), reading, more, required)


def read_frame(given: Any, reading: Reading) -> pl.DataFrame:
    """Read a frame of Polars or pandas as `read_statement` reads a file. Every row is kept."""
    frame = _in_polars(given)
    cells = {str(at): _as_cell(name, kind) for at, (name, kind) in enumerate(frame.schema.items())}
    location = pl.format("row {}", pl.int_range(1, pl.len() + 1))
    body = frame.select(**cells, location=location).with_columns(fault=pl.lit(None, pl.String))
    table = Table([], frame.columns, body, ",")
    headings = [reading.columns.get("description", "description"), *USUAL_HEADINGS["description"]]
    if not _layout(table) and set(map(label, headings)).isdisjoint(map(label, frame.columns)):
        raise UsageError(f"the frame has no column {headings[0]}", 'Name it, as in columns={"description": "Story"}.')
    return _read_tables([table], reading)[0]


def _in_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    import pandas as pd

    if not isinstance(frame, pd.DataFrame) or not frame.columns.is_unique:
        raise UsageError(
            "categorise takes a frame whose columns have different names", "For a file, run `brp categorise`."
        )
    frame = frame.reset_index() if frame.index.name not in (None, *frame.columns) else frame
    mixed = [name for name in frame.columns if frame[name].dtype == object]
    return pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str))


def _as_cell(name: str, kind: pl.DataType) -> pl.Expr:
    """Write a frame's column as text. A fraction gets two decimals, since three could be taken for a thousand."""
    column = pl.selectors.by_name(name).as_expr()
    if kind.is_float() or kind.is_decimal():
        return column.cast(pl.Decimal(38, 2), strict=False).cast(pl.String).str.strip_suffix(".00")
    return pl.lit(None, pl.String) if kind.is_nested() or kind in (pl.Object, pl.Binary) else column.cast(pl.String)


def _read_tables(
    tables: list[Table], reading: Reading, more: Sequence[str] = (), required: Sequence[str] = ()
) -> tuple[pl.DataFrame, str | None, list[str]]:
    layout = None if "description" in reading.columns else _layout(tables[0])
    text = pl.concat((_as_text(table, layout, reading.columns, more) for table in tables), how="diagonal")
    spelling = reading.spelling
    if layout and spelling.day_first is None:
        spelling = replace(spelling, day_first=True)
    rows = typed(
        text, spelling, tables[0].separator, required, reading.money_out or (layout.money_out if layout else None)
    )
    if not {label(heading) for heading in tables[0].header if heading} <= set(map(label, (*FIELDS, *more))):
        _refuse_unclear_signs(rows)
    unread = [note for table in tables for note in table.unread(range(len(table.header)))]
    return rows, layout.name if layout else None, unread


def _tables(data: bytes, columns: Mapping[str, str], needed: Sequence[str]) -> list[Table]:
    """Find the file's tables under their headers or, failing that, its one table that starts with a transaction."""
    names = [columns["description"]] if "description" in columns else ["description", *USUAL_HEADINGS["description"]]

    def is_header(row: list[str]) -> bool:
        labels = set(map(label, row))
        has_description = not labels.isdisjoint(map(label, names)) or any(layout.fits(row) for layout in LAYOUTS)
        return has_description and labels >= set(map(label, needed))

    if names[0].isdigit():
        if table := find_headless_table(data, _has_a_number_or_a_date):
            return [table]
    elif table := find_headless_table(data, lambda row: is_header(row) or _starts_with_a_date(row)):
        if is_header(_first_rows(table)[0]):
            # A title may use one heading's word, so a row that has two is the likelier header.
            top = table.body.head(HEADER_DEPTH).select(pl.col("^[0-9]+$").fill_null("")).rows()
            least = min(2, max(_count_headings(row, columns) for row in top if is_header(list(row))))
            return find_tables(
                data, lambda row: is_header(row) and _count_headings(row, columns) >= least, "", is_of_rates=False
            )
        has_unknown_header = any(len(list(filter(None, row))) > 2 for row in table.above)
        if _layout(table) and not (columns or needed or has_unknown_header):
            return [table]
    wanted = " and one headed ".join([names[0], *needed])
    raise PlatformError(
        Code.FILE_UNRECOGNISED,
        f"the file is neither a known bank's export nor a table with a column headed {wanted}",
        "Name the columns, as in --column description=Story --column amount=Value. With no header, use numbers.",
    )


def _count_headings(row: Sequence[str], columns: Mapping[str, str]) -> int:
    known = [*READABLE, *columns.values(), *(heading for usual in USUAL_HEADINGS.values() for heading in usual)]
    return len(set(map(label, row)) & set(map(label, known)))


def _has_a_number_or_a_date(row: list[str]) -> bool:
    return len(row) > 1 and any(_DATE.fullmatch(cell) or _AMOUNT.fullmatch(cell) for cell in row)


def _starts_with_a_date(row: list[str]) -> bool:
    return any(row[1:]) and bool(_DATE.fullmatch(row[0]))


def _first_rows(table: Table) -> list[list[str]]:
    cells = table.body.head(_ROWS_THAT_SHOW_A_LAYOUT).select(map(str, range(len(table.header))))
    return [list(row) for row in cells.fill_null("").rows()]


@dataclass(frozen=True)
class StatementLayout:
    """A layout is known by its `headings`, and says which columns give each field.

    The description is the first of its columns that holds a name. What the others hold becomes the memo.
    """

    name: str
    headings: str
    description: tuple[str, ...]
    columns: dict[str, str] = field(default_factory=dict)
    """This gives the heading of each field whose heading is not a usual one."""
    money_out: MoneyOut | None = "negative"
    jurisdiction: str | None = None

    def fits(self, header: list[str]) -> bool:
        return set(map(label, self.headings.split(","))) <= set(map(label, header))


def _headless_layout(row: Sequence[str]) -> StatementLayout | None:
    """Tell from one of its rows which bank's export a file with no header is."""
    date, second, third, fourth, _, sixth, *_ = (*row, *[""] * 6)
    if not _DATE.fullmatch(date):
        return None
    if not _AMOUNT.fullmatch(second):
        return BASIC_KIWIBANK if second and _AMOUNT.fullmatch(fourth) and not re.search("[.,]", third) else None
    if third and not _AMOUNT.fullmatch(third):
        return COMMBANK
    return OLDER_NAB if sixth else None


def _layout(table: Table) -> StatementLayout | None:
    if table.header[0] == "1":
        return next(filter(None, map(_headless_layout, _first_rows(table))), None)
    return next((layout for layout in LAYOUTS if layout.fits(table.header)), None)


def _as_text(
    table: Table, layout: StatementLayout | None, stated: Mapping[str, str], more: Sequence[str]
) -> pl.DataFrame:
    """Give a table's rows as text, with a column for each field whether or not the file has one."""
    if absent := [heading for heading in stated.values() if table.find(heading) is None]:
        raise UsageError(f"the file has no column {absent[0]}", "Check the heading that --column gives.")
    named = {**(layout.columns if layout else {}), **stated}

    def first_of(*headings: str) -> pl.Expr:
        at = next((at for heading in headings if (at := table.find(heading)) is not None), None)
        return pl.lit(None, pl.String) if at is None else pl.col(str(at))

    cells = {
        name: first_of(*([named[name]] if name in named else []), name, *USUAL_HEADINGS.get(name, ()))
        for name in (*READABLE, *more)
    }
    if layout:
        cells |= _name_and_memo([first_of(heading) for heading in layout.description], cells["channel"])
        cells["jurisdiction"] = pl.lit(layout.jurisdiction, pl.String)
    return _with_totals_rejected(_with_one_amount(table.body.select("location", "fault", **cells)))


def _name_and_memo(cells: list[pl.Expr], channel: pl.Expr) -> dict[str, pl.Expr]:
    """Take the first cell that holds a name as the description, and the other such cells as the memo."""
    names = pl.concat_list(pl.when(~cell.str.contains(_NO_NAME)).then(cell) for cell in cells).list.drop_nulls()
    return {"description": pl.coalesce(names.list.first(), *cells, channel), "memo": names.list.slice(1).list.join(" ")}


def _with_one_amount(text: pl.DataFrame) -> pl.DataFrame:
    """Fold the columns `debit` and `credit` into `amount` and `direction`. A zero stands for an empty cell."""
    has_debit, has_credit = (~pl.col(name).str.contains(_ZERO).fill_null(True) for name in ("debit", "credit"))
    side = pl.when(has_debit).then(_side("debit", "credit")).when(has_credit).then(_side("credit", "debit"))
    both = pl.when(has_debit & has_credit).then(pl.lit("the row has both a debit and a credit"))
    return text.with_columns(
        amount=pl.when(has_debit)
        .then("debit")
        .when(has_credit)
        .then("credit")
        .otherwise(pl.coalesce("amount", "debit", "credit")),
        direction=pl.coalesce("direction", side),
        fault=pl.coalesce("fault", both),
    ).drop("debit", "credit")


def _with_totals_rejected(text: pl.DataFrame) -> pl.DataFrame:
    """Reject each row that is a balance or a total. A TOTAL that has a date, an id or an MCC may be a shop's name."""
    description = pl.col("description")
    is_bare = pl.all_horizontal(pl.col("posted_at", "posting_id", "mcc").fill_null("") == "")
    is_sum = description.str.contains(_BALANCE) | (description.str.contains(_TOTAL) & is_bare)
    reason = pl.when(is_sum).then(pl.lit("the row is a balance or a total, not a transaction"))
    return text.with_columns(fault=pl.coalesce(reason, "fault"))


def _side(column: str, opposite: str) -> pl.Expr:
    """Give the direction of a column's amounts. One whose sign differs from most in the column is a reversal."""
    cell = pl.when(~pl.col(column).str.contains(_ZERO)).then(column)
    is_negative = cell.str.contains("[-(\N{MINUS SIGN}]")
    return pl.when(is_negative == (is_negative.mean() > 0.5)).then(pl.lit(column)).otherwise(pl.lit(opposite))


def _refuse_unclear_signs(rows: pl.DataFrame) -> None:
    """Refuse an unknown bank's export if most of its amounts are negative, since each would be taken for a refund."""
    amounts = rows.filter(pl.col("direction").is_null())["amount"].drop_nulls()
    if 2 * (amounts < 0).sum() > len(amounts):
        raise PlatformError(
            Code.FILE_AMBIGUOUS,
            "most amounts are negative, and the file does not say whether those are money out or money in",
            "Add --money-out negative if a purchase is negative, or --money-out positive if it is not.",
        )


LAYOUTS = [
    StatementLayout(
        "ANZ New Zealand",
        "Type,Details,Particulars,Code,Reference,Amount",
        ("Details", "Code", "Particulars", "Reference"),  # A Visa purchase has the card in Details, the shop in Code.
        {"channel": "Type"},
        jurisdiction="NZ",
    ),
    StatementLayout(
        "ANZ New Zealand, credit card",
        "Card,Type,Amount,Details,TransactionDate",
        ("Details",),
        {"direction": "Type"},
        money_out=None,
        jurisdiction="NZ",
    ),
    StatementLayout(
        "ASB",
        "Unique Id,Tran Type,Payee,Memo,Amount",
        ("Payee", "Memo"),
        {"channel": "Tran Type", "posting_id": "Unique Id"},
        jurisdiction="NZ",
    ),
    StatementLayout(
        "ASB, credit card",
        "Date of Transaction,Unique Id,Tran Type,Description,Amount",
        ("Description",),
        {"posted_at": "Date of Transaction", "posting_id": "Unique Id"},
        money_out="positive",
        jurisdiction="NZ",
    ),
    StatementLayout(
        "BNZ",
        "Amount,Payee,Particulars,Code,Reference,Tran Type",
        ("Payee", *_NZ_DETAILS),
        {"channel": "Tran Type"},
        jurisdiction="NZ",
    ),
    StatementLayout(
        "Kiwibank",
        "Description,Transaction Code,Other Party Name,Amount",
        ("Description", *_NZ_DETAILS),
        {"channel": "Transaction Code"},
        jurisdiction="NZ",
    ),
    StatementLayout(
        "Kiwibank, older",
        "Memo/Description,TP ref,TP part,TP code,Amount",
        ("Memo/Description", "TP part", "TP code", "TP ref"),
        {"channel": "Source Code (payment type)"},
        jurisdiction="NZ",
    ),
    StatementLayout(
        "Westpac New Zealand",
        "Amount,Other Party,Description,Particulars",
        ("Other Party", "Particulars", "Analysis Code", "Reference"),
        {"channel": "Description"},
        jurisdiction="NZ",
    ),
    StatementLayout(
        "Westpac New Zealand, credit card", "Amount,Other Party,Credit Plan Name", ("Other Party",), jurisdiction="NZ"
    ),
    StatementLayout(
        "Westpac Australia", "Narrative,Debit Amount,Credit Amount", ("Narrative",), money_out=None, jurisdiction="AU"
    ),
    StatementLayout(
        "NAB",
        "Amount,Transaction Type,Transaction Details",
        ("Transaction Details", "Merchant Name"),
        {"channel": "Transaction Type"},
        jurisdiction="AU",
    ),
    StatementLayout("ING", "Date,Description,Credit,Debit,Balance", ("Description",), money_out=None),
]

COMMBANK = StatementLayout("CommBank or ANZ Australia", "", ("3",), _DATE_THEN_AMOUNT, jurisdiction="AU")
OLDER_NAB = StatementLayout("NAB, older", "", ("6",), _DATE_THEN_AMOUNT | {"channel": "5"}, jurisdiction="AU")
BASIC_KIWIBANK = StatementLayout("Kiwibank, basic", "", ("2",), {"posted_at": "1", "amount": "4"}, jurisdiction="NZ")
"""These three have no header, so their columns go by number."""
