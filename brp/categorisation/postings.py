"""Reads transactions as typed rows and appends their results, under the role that may see customer data.

Neither an error nor a reject's reason ever quotes customer data.
"""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Literal

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.imports import require_extra
from brp.files.cells import Spelling, plain_numbers, read_stamps
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse

FIELDS = (
    "posting_id",
    "customer_id",
    "description",
    "amount",
    "mcc",
    "posted_at",
    "channel",
    "country",
    "jurisdiction",
    "direction",
    "memo",
)
ZONE = "Pacific/Auckland"
"""This zone applies to a time that names none, and to every date and hour that is derived from a time."""
MoneyOut = Literal["positive", "negative"]
"""This is the sign that a file gives to money that left the account."""
_LONGEST = 500
_DIRECTIONS = {
    **dict.fromkeys(("debit", "dr", "d", "db", "out", "money out", "withdrawal"), "debit"),
    **dict.fromkeys(("credit", "cr", "c", "in", "money in", "deposit"), "credit"),
}
_MARK = r"(?i)^(DR|CR)\.? ?|[ ]?(DR|CR)\.?$"
"""Some statements write the direction beside the amount, as in 84.20 DR."""
_NO_MCC = r"(?i)^(#?N/?A|N\.A\.?|NULL|NONE|NIL|NAN|UNKNOWN|\\N|[-?.0\p{Pd}]+)$"
_JURISDICTIONS = {"NZ": "NZ", "NZL": "NZ", "AU": "AU", "AUS": "AU"}

BATCH = 20_000
RESULTS, LABELS = "risk_customer.categorised_transactions", "risk_customer.categorisation_training"
LABEL_COLUMNS = ("posting_id", "description", "amount", "mcc", "posted_at", "channel", "country", "label")
_LATER_FIELDS = ("direction", "memo")
_OVERLAP = timedelta(hours=1)


def typed(
    text: pl.DataFrame,
    spelling: Spelling,
    separator: str = ",",
    required: Sequence[str] = (),
    money_out: MoneyOut | None = None,
) -> pl.DataFrame:
    """Convert text to typed rows. Every row is kept, in order, and `error` is set on those that cannot be used.

    In the result, money out is positive and money in is negative. A row's direction comes from its `direction`, from
    DR or CR beside its amount, or from its sign if `money_out` says how to read that. Otherwise it is null.
    """
    text = text.with_columns(pl.col(FIELDS).str.strip_chars().replace("", None))
    text = text.with_columns(pl.when(~pl.col("mcc").str.contains(_NO_MCC)).then("mcc"))
    bare = pl.col("amount").str.replace(_MARK, "").str.replace(r"(?i)(NZ|AU|A)?\$ ?|^(NZD|AUD) ?", "")
    amounts = text.select(bare.str.replace("^(.+)-$", "-$1"))
    amount = plain_numbers(amounts, spelling.decimal_mark, separator)["amount"].cast(pl.Decimal(18, 2), strict=False)
    mcc = pl.col("mcc").str.extract(r"^([0-9]{1,4})(?:[.,]0+)?$").str.zfill(4)
    rows = text.with_columns(
        amount.alias("_amount"), _instants(text["posted_at"], spelling).alias("_posted_at"), _mcc=mcc
    )
    rows = rows.with_columns(_direction=_direction(money_out))

    faults = [
        *((pl.col(name).is_null(), f"{name} is empty") for name in required),
        (pl.col("description").is_null() & pl.col("mcc").is_null(), "description is empty"),
        (pl.any_horizontal(pl.col(FIELDS).str.len_chars() > _LONGEST), f"a field is over {_LONGEST} characters"),
        *(
            (pl.col(name).is_not_null() & pl.col(f"_{name}").is_null(), f"{name} is not {what}")
            for name, what in (("amount", "a number"), ("mcc", "four digits"), ("posted_at", "a date or a time"))
        ),
        (~pl.col("direction").str.to_lowercase().is_in(list(_DIRECTIONS)), "direction is not debit or credit"),
    ]
    place = (
        pl.coalesce("jurisdiction", "country")
        .str.to_uppercase()
        .replace_strict(_JURISDICTIONS, default=None, return_dtype=pl.String)
    )
    size = pl.col("_amount").abs()
    return rows.with_columns(
        pl.col("description").fill_null(""),
        pl.col("channel", "country").str.to_uppercase(),
        error=pl.coalesce("fault", *(pl.when(broken).then(pl.lit(reason)) for broken, reason in faults)),
        jurisdiction=place,
        amount=pl.coalesce(size * pl.col("_direction").replace_strict({"debit": 1, "credit": -1}), "_amount").cast(
            pl.Decimal(18, 2)
        ),
        direction="_direction",
        mcc="_mcc",
        posted_at="_posted_at",
    ).drop("_amount", "_mcc", "_posted_at", "_direction", "fault")


def _direction(money_out: MoneyOut | None) -> pl.Expr:
    words = pl.coalesce("direction", pl.col("amount").str.extract(_MARK, 0).str.strip_chars(" ."))
    stated = words.str.to_lowercase().replace_strict(_DIRECTIONS, default=None, return_dtype=pl.String)
    if not money_out:
        return stated
    is_out = pl.col("_amount") <= 0 if money_out == "negative" else pl.col("_amount") >= 0
    return pl.coalesce(stated, pl.when(is_out).then(pl.lit("debit")).when(~is_out).then(pl.lit("credit")))


def _instants(texts: pl.Series, spelling: Spelling) -> pl.Series:
    """Parse dates and times to UTC. A local time that the clocks skipped is moved an hour later."""
    wall = pl.col("date").cast(pl.Datetime("us")) + pl.col("time").fill_null(pl.duration(hours=0))
    local = [
        (wall + pl.duration(hours=late)).dt.replace_time_zone(ZONE, ambiguous="earliest", non_existent="null")
        for late in (0, 1)
    ]
    instant = pl.coalesce(
        (wall - pl.col("offset")).dt.replace_time_zone("UTC"), pl.coalesce(local).dt.convert_time_zone("UTC")
    )
    distinct = texts.drop_nulls().unique().to_frame("text")
    distinct = distinct.with_columns(read_stamps(distinct["text"], spelling.day_first).select(at=instant))
    return texts.to_frame("text").join(distinct, on="text", how="left", maintain_order="left")["at"]


def new_postings(session: Session, table: str, is_sweep: bool) -> pl.DataFrame:
    """Read, as text, a batch of the postings that have not been processed yet.

    A sweep looks at every row. Otherwise the search starts an hour before the newest `arrived_at`.
    """
    columns = session.table(f"SELECT * FROM {table} LIMIT 0")[0]
    if lacking := set(FIELDS[:3]) - set(columns):
        raise PlatformError(Code.SETTING_INVALID, f"BRP_POSTINGS_TABLE has no column {min(lacking)}")
    newest = None if is_sweep or "arrived_at" not in columns else session.value(f"SELECT MAX(arrived_at) FROM {table}")
    texts = {name: f"NULLIF(TRIM(CAST({name if name in columns else 'NULL'} AS VARCHAR)), '')" for name in FIELDS}
    sql = query(
        "customers.new_postings",
        fields=", ".join(f"{text} AS {name}" for name, text in texts.items()),
        joined=" || '|' || ".join(f"COALESCE({text}, '')" for name, text in texts.items() if name not in _LATER_FIELDS),
        later=" || ".join(f"COALESCE('|{name}=' || {texts[name]}, '')" for name in _LATER_FIELDS),
        table=table,
        recent="arrived_at >= $since OR arrived_at IS NULL" if isinstance(newest, datetime) else "TRUE",
        most=str(BATCH),
    )
    values = {"since": newest - _OVERLAP} if isinstance(newest, datetime) else {}
    return session.frame(sql, **values).cast(pl.String).with_columns(posting_fingerprint="fingerprint")


def new_corrections(session: Session) -> pl.DataFrame:
    return session.frame(query("customers.new_corrections", most=str(BATCH)))


def preferences(session: Session) -> pl.DataFrame:
    """Read the postings that customers have corrected, oldest first, each with the category that they chose."""
    return session.frame(query("customers.preferences"))


def append_results(session: Session, rows: pl.DataFrame) -> range:
    """Append results, and return the range of `result_seq` that they were given."""
    columns = [name for name in session.table(f"SELECT * FROM {RESULTS} LIMIT 0")[0] if name in rows.columns]
    first = session.next(RESULTS, "result_seq")
    session.append_numbered(RESULTS, "result_seq", rows.select(columns))
    return range(first, first + rows.height)


def append_labels(session: Session, rows: pl.DataFrame, source: str, now: datetime) -> None:
    rows = rows.select(*LABEL_COLUMNS, source=pl.lit(source), written_at=now)
    session.append_numbered(LABELS, "label_seq", rows)


def append_rejects(session: Session, rows: pl.DataFrame, now: datetime) -> None:
    rows = rows.select("fingerprint", "posting_id", reason="error", written_at=now).unique("fingerprint")
    session.append_frame("risk_customer.rejected_postings", rows)


def customer_warehouse(warehouse: Warehouse) -> Warehouse:
    """Give the warehouse under the role that may see customer data."""
    require_extra("categorisation")
    return warehouse.for_customer_data()


@contextmanager
def private_errors() -> Iterator[None]:
    """Report only the type and location of an unforeseen error, since a library's message may quote customer data."""
    try:
        yield
        return
    except PlatformError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if "categoris" in frame.filename][-1]
        cause = f"{type(error).__name__} in {place.name}, line {place.lineno}"
    raise PlatformError(Code.INTERNAL_ERROR, cause, "This is a fault in the platform. Report it.") from None
