"""Turns a provider's text into canonical rows, and accounts for every row."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import combinations

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.datasets.cadence import Cadence, on_the_clock
from brp.datasets.dataset import CLOCK_GRACE, TIMES, Context, Dataset, Kind
from brp.datasets.dated_rules import benchmark_rules, curve_rules, index_rules
from brp.datasets.fx_rules import forward_rules, spot_rules, withdrawal_rules
from brp.datasets.row_rules import (
    RowRules,
    Rule,
    apply_rules,
    missing,
    that_any_row_breaks,
    without_open_candles,
    without_uncovered,
    without_unknown_series,
)
from brp.files.cells import Spelling, instants, plain_numbers, read_quarters, read_stamps, shifted

REJECT_COLUMNS = ("error_code", "reason", "location", "raw_row")
_RULES_BY_KIND: dict[Kind, Callable[[Dataset], RowRules]] = {
    "spot": spot_rules,
    "forward": forward_rules,
    "curve": curve_rules,
    "benchmark": benchmark_rules,
    "index": index_rules,
}

_FIRST_ZONE = "Pacific/Auckland"
_YEAR_2200_IN_SECONDS = 7_258_118_400


@dataclass(frozen=True)
class Extract:
    """An extract is what a reader found for one dataset, still as the provider's text."""

    dataset: Dataset
    cadence: Cadence
    rows: pl.DataFrame
    """The rows have the PLACE columns and whichever of the dataset's fields the file has.

    If there is a `shift` column, each value is to be multiplied by ten to that power. Where there is a fraction in a
    `per` column, it is to be divided by that.
    """
    skipped: int = 0
    """This many values were out of scope, such as an index among currencies."""
    published_at: datetime | None = None
    separator: str = ","
    notes: tuple[str, ...] = ()
    """These notes tell the user what was left unread."""
    not_daily: str | None = None
    """This says what in the file shows that its rates stand for longer than a day, if anything does."""


@dataclass(frozen=True)
class Batch:
    """A batch holds one file's rows of one dataset, sorted into good and rejected."""

    dataset: Dataset
    rows: pl.DataFrame
    rejects: pl.DataFrame
    skipped: int
    repeated: int
    """This many rows say exactly what an earlier row of the file says."""
    checks: tuple[str, ...] = ()
    """The rows have passed these checks at the quality gate."""
    notes: tuple[str, ...] = ()
    """These notes name what was skipped."""


def row_rules(dataset: Dataset) -> RowRules:
    return _RULES_BY_KIND[dataset.kind](dataset)


def normalise(extract: Extract, spelling: Spelling, context: Context) -> Batch:
    dataset, cadence = context.covered(extract.dataset), extract.cadence
    own = row_rules(dataset)
    absent = [field for field in dataset.fields if field not in extract.rows.columns]
    rows = extract.rows.with_columns(pl.lit(None, pl.String).alias(field) for field in absent)
    rows = with_times(rows.rename({dataset.time_field: "time_text"}), dataset.period, cadence, spelling, context.now)
    rows = own.tidy(_with_numbers(rows, extract, spelling))
    rows, uncovered = without_uncovered(rows, dataset, own.in_scope)
    rows, unfinished = without_open_candles(rows, context.now) if cadence.is_dated_by_close else (rows, [])

    misaligned = Rule(Code.PROVIDER_BAD_ROW, pl.col("fault").is_not_null(), "{}", ("fault",))
    rules = [misaligned, *own.rules(context), *time_rules(dataset, cadence, context.now)]
    if dataset.is_of_pairs:
        rules += withdrawal_rules()
    good, bad = apply_rules(that_any_row_breaks(rules, rows, [*dataset.series, *dataset.other_fields]), rows)
    bad, unknown = without_unknown_series(bad, dataset)
    in_scope = good.height + bad.height
    good, conflicts = _without_repeats(good, dataset, own)
    bad = pl.concat([bad, conflicts])
    if dataset.curve and bad.height:
        good, incomplete = _without_spoiled_curves(good, bad, dataset)
        bad = pl.concat([bad, incomplete])
    return Batch(
        extract.dataset,
        rows=good.select(*dataset.stored, "is_timed"),
        rejects=bad.select(REJECT_COLUMNS),
        skipped=extract.skipped + extract.rows.height - in_scope,
        repeated=in_scope - good.height - bad.height,
        notes=(*uncovered, *unfinished, *unknown),
    )


def _with_numbers(rows: pl.DataFrame, extract: Extract, spelling: Spelling) -> pl.DataFrame:
    names, in_percent = extract.dataset.values, extract.dataset.in_percent
    rows = rows.with_columns(pl.col(names).name.suffix("_text"))
    rows = rows.with_columns(pl.col(name).str.replace(r"\s*%$", "") for name in in_percent)
    rows = rows.with_columns(plain_numbers(rows.select(names), spelling.decimal_mark, extract.separator))
    if "per" in rows.columns:
        rows = rows.with_columns(pl.Series(name, map(_divided, rows[name], rows["per"]), pl.String) for name in names)
    if "shift" not in rows.columns:
        return rows
    # A number with a per cent sign is per cent, whatever unit the others are in.
    places = {name: pl.when(pl.col(f"{name}_text").str.ends_with("%")).then(0).otherwise("shift") for name in names}
    return rows.with_columns(shifted(pl.col(name), places[name]).alias(name) for name in names)


def _divided(number: str | None, per: str | None) -> str | None:
    """Divide a number's text exactly, and round it once. Any other text gives None, and so is rejected."""
    if not (number and per and re.fullmatch(r"[0-9]{1,20}(\.[0-9]{0,30})?", number)):
        return None if per else number
    return f"{Decimal(round(Fraction(number) / Fraction(per) * 10**8)).scaleb(-8):f}"


def _without_repeats(rows: pl.DataFrame, dataset: Dataset, own: RowRules) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Keep each rate once, and give the good rows and the rejected ones.

    Rows that disagree about one rate are all rejected, since nothing says which is right.
    """
    is_conflict = pl.col("fixing_at").is_null()  # This is never true of a good row.
    if rows.select(pl.struct(dataset.key).hash().n_unique()).item() < rows.height:
        rows = rows.unique([*dataset.key, *dataset.values], keep="first", maintain_order=True)
        is_conflict = pl.struct(dataset.key).is_duplicated()
    reason = f"another row gives a different value for {'{} ' * len(dataset.series)}at {{}}"
    conflict = Rule(Code.PROVIDER_CONFLICTING_ROWS, is_conflict, reason, (*dataset.series, "time_text"))
    return apply_rules([conflict, *own.joint_rules(rows)], rows)


def _without_spoiled_curves(
    good: pl.DataFrame, bad: pl.DataFrame, dataset: Dataset
) -> tuple[pl.DataFrame, pl.DataFrame]:
    fields = [*dataset.curve, "rate_date"]
    is_dated = pl.col("error_code") != Code.PROVIDER_BAD_TIMESTAMP.name  # A bad date could mean any day.
    bad = bad.with_columns(rate_date=pl.when(is_dated).then("rate_date"))
    marked = good.join(spoiled(good, bad, fields), on=fields, how="left", maintain_order="left")
    reason = "another point of this curve was rejected, at {}"
    rule = Rule(Code.CURVE_INCOMPLETE, pl.col("spoiled_by").is_not_null(), reason, ("spoiled_by",))
    whole, incomplete = apply_rules([rule], marked)
    return whole.drop("spoiled_by"), incomplete.drop("spoiled_by")


def spoiled(good: pl.DataFrame, bad: pl.DataFrame, fields: list[str]) -> pl.DataFrame:
    """Find the curves that a bad row belongs to, and give that row's location as `spoiled_by`.

    The `fields` identify a curve. A bad row whose date or name is unreadable may belong to any curve that matches its
    other fields and lacks its tenor.
    """
    curves = good.group_by(fields).agg(tenors="tenor")
    found = []
    for known in (list(some) for size in range(len(fields) + 1) for some in combinations(fields, size)):
        rows = bad.filter(pl.col(field).is_not_null() == (field in known) for field in fields)
        rows = rows.select(*known, "tenor", spoiled_by="location").unique([*known, "tenor"], keep="first")
        fitting = curves.join(rows, on=known) if known else curves.join(rows, how="cross")
        if known != fields:
            fitting = fitting.filter(pl.col("tenor").is_not_null(), ~pl.col("tenors").list.contains(pl.col("tenor")))
        found.append(fitting.select(*fields, "spoiled_by"))
    return pl.concat(found).group_by(fields).agg(pl.min("spoiled_by"))


def with_times(rows: pl.DataFrame, period: str, cadence: Cadence, spelling: Spelling, now: datetime) -> pl.DataFrame:
    """Add the TIMES columns and `is_timed`, from the text in `time_text`. They are null where it is unreadable."""
    texts = rows["time_text"].drop_nulls().unique(maintain_order=True)
    stamps = (read_quarters if period == "quarter" else read_stamps)(texts, spelling.day_first)
    if spelling.epoch:  # A vendor may give a count in one reply, and a date in another.
        counted = _read_epochs(texts, spelling)
        stamps = stamps.select(
            pl.when(counted["date"].is_null()).then(name).otherwise(counted[name]) for name in counted.columns
        )
    stamps = stamps.with_columns(time_text=texts).filter(pl.col("date").is_not_null())
    if period == "instant":
        _refuse_if_zoneless(stamps, cadence)
    else:
        stamps = _dates_only(stamps, cadence)

    date, is_timed = pl.col("date"), pl.col("time").is_not_null()
    instant = instants(cadence.zone or "UTC")
    if cadence.is_dated_by_close:
        instant = _close_of(instant, cadence.zone or "UTC")
    if cadence.asked_day:  # Its close may be stamped a moment after midnight.
        midnight = on_the_clock(pl.lit(cadence.asked_day + timedelta(days=1)), time(0), cadence.zone or "UTC")
        is_close = instant.is_between(midnight, midnight + CLOCK_GRACE, closed="right")
        instant = pl.when(is_close).then(midnight - timedelta(seconds=1)).otherwise(instant)
        date = pl.when(is_close).then(cadence.asked_day).otherwise(date)
    own_date = instant.dt.convert_time_zone(cadence.zone).dt.date() if cadence.zone else date
    stamps = stamps.with_columns(
        fixing_at=pl.when(is_timed).then(instant).otherwise(on_the_clock(date, time(0), "UTC")),
        valid_at=pl.when(is_timed).then(instant).otherwise(_start_of(date, cadence, now)),
        rate_date=pl.when(is_timed).then(own_date).otherwise(date),
        is_timed=is_timed,
    )
    stamps = (cadence.with_quarterly_expiry if period == "quarter" else cadence.with_expiry)(stamps)
    stamps = stamps.select("time_text", "is_timed", *TIMES)
    return rows.join(stamps, on="time_text", how="left", maintain_order="left")


def time_rules(dataset: Dataset, cadence: Cadence, now: datetime) -> list[Rule]:
    field, day = dataset.time_field, pl.col("rate_date")
    ends_quarter = (day == day.dt.month_end()) & (day.dt.month() % 3 == 0)
    text, valid_at, is_timed = pl.col("time_text"), pl.col("valid_at"), pl.col("is_timed")
    faults = [
        (~ends_quarter.fill_null(False) & (dataset.period == "quarter"), "is not a quarter such as 2023-Q3"),
        (valid_at.is_null() & is_timed, f"happens twice or never in {cadence.zone}; write its offset from UTC"),
        (
            valid_at.is_null() & text.str.contains(r"^\d{5}(\.\d*)?$"),
            "is a spreadsheet's day number; format it as a date",
        ),
        (valid_at.is_null(), "is not a date or a time"),
        (~is_timed & cadence.intraday, "has no time of day, which an intraday rate needs"),
        (valid_at > now + CLOCK_GRACE, f"is in the future: it is now {now:%Y-%m-%d %H:%M} UTC"),
    ]
    return [
        missing(field, "time_text"),
        *(Rule(Code.PROVIDER_BAD_TIMESTAMP, broken, f"{field} '{{}}' {why}", ("time_text",)) for broken, why in faults),
    ]


def _close_of(opened: pl.Expr, zone: str) -> pl.Expr:
    """Give the instant at which a daily candle closes. One that runs to midnight closes in its day's last second."""
    closed = opened.dt.convert_time_zone(zone).dt.offset_by("1d")
    return (closed - pl.duration(seconds=(closed.dt.time() == time(0)).cast(pl.Int64))).dt.convert_time_zone("UTC")


def _dates_only(stamps: pl.DataFrame, cadence: Cadence) -> pl.DataFrame:
    """Drop the time of day from each stamp.

    The date stays as written, unless the stamp has an offset and the provider has a zone. Then it becomes the date in
    that zone.
    """
    instant = pl.when(pl.col("offset").is_not_null()).then(instants("UTC"))
    own_date = [instant.dt.convert_time_zone(cadence.zone).dt.date()] if cadence.zone else []
    return stamps.with_columns(date=pl.coalesce(*own_date, "date"), time=pl.lit(None, pl.Duration("us")))


def _start_of(date: pl.Expr, cadence: Cadence, now: datetime) -> pl.Expr:
    """Give the instant for a date that has no time of day.

    If the provider has no zone, UTC is used, unless that instant is still in the future. Then New Zealand's zone is
    used, since the day begins there first.
    """
    start = cadence.fixing_on(date, cadence.zone or "UTC")
    if cadence.zone:
        return start
    return pl.when(start > now).then(on_the_clock(date, cadence.fixed_at, _FIRST_ZONE)).otherwise(start)


def _read_epochs(texts: pl.Series, spelling: Spelling) -> pl.DataFrame:
    """Read times that are counts of seconds or milliseconds since 1970.

    A time before 1973 is treated as unreadable, because it is probably seconds taken for milliseconds.
    """
    per_second = 1000 if spelling.epoch == "ms" else 1
    count = pl.first().cast(pl.Int64, strict=False)
    count = pl.when(count.is_between(10**8 * per_second, _YEAR_2200_IN_SECONDS * per_second)).then(count)
    instant = (count * (10**6 // per_second)).cast(pl.Datetime("us"))
    return texts.to_frame().select(
        date=instant.dt.date(), time=instant - instant.dt.truncate("1d"), offset=pl.duration(minutes=0)
    )


def _refuse_if_zoneless(stamps: pl.DataFrame, cadence: Cadence) -> None:
    zoneless = stamps.filter(pl.col("time").is_not_null(), pl.col("offset").is_null())
    if zoneless.height and not cadence.zone:
        raise PlatformError(
            Code.FILE_AMBIGUOUS,
            f"the time {zoneless['time_text'][0]} has no zone",
            "Add --timezone, for example --timezone Pacific/Auckland (timezone in a mapping).",
        )
