"""Finds how a table names its exchange rates, picks the column that has them, and drafts the mapping that reads it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import permutations

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import listed
from brp.core.vocabulary import Pair, canonical_tenor
from brp.files.cells import DecimalMark, plain_numbers
from brp.files.tables import label
from brp.sources.headings import UNIT_MULT
from brp.sources.mapping import unit_size
from brp.sources.proposing.dates import days_of, propose_dates, propose_order
from brp.sources.proposing.draft import Draft
from brp.sources.proposing.fitting import Fit, Sample, fits_of, settle
from brp.sources.proposing.survey import Column, Survey, currencies_in, is_a_date, surveys, unit_in

_RECENT_FROM = date(2023, 1, 1)
"""The usual sizes are those of about 2025."""
_BID, _ASK = "buy|bid|purchase|compra|achat|kupov", "sell|sale|ask|offer|venta|venda|vente|prodaj"
_NOT_THE_RATE = "prev|yesterday|chang|diff|invers|revers|open|high|low|cash|note|cross"
_NOT_THE_RATE += "|forward|fwd|week|month|year|(?<![0-9])[0-9]{1,2}[wmy](?![a-z])"
_MIDS = (
    "mid|central|medi|srednj|moyen|referen|official|fix",
    "spot|clos|last",
    "rate|value|kur[sz]|cours|tasa|taux|price|average",
)
"""Among several columns of rates, a heading that has the first of these words marks the mid."""
_BASE, _QUOTE = "base|from|source", "quote|to|target|counter|term"
_SIDE = rf"(?i)^(?P<pair>.+?)[ _.-]*(?:(?P<bid_rate>{_BID})|(?P<ask_rate>{_ASK}))[a-z]*\Z"


@dataclass(frozen=True)
class Layout:
    """A layout is one guess at how a table names its series and which column has their rates."""

    survey: Survey
    names: tuple[Column, ...]
    """These columns name each row's currencies. A wide table has none."""
    against: Column | str | None
    """This is the currency that all the rates are against, or the column that gives it."""
    rate: Column | None = None
    """This column has the rates. A wide table has none."""

    @property
    def has_dates_across(self) -> bool:
        return bool(self.names and self.rate and is_a_date(self.rate.heading))


def propose(data: bytes, currency: tuple[str, ...]) -> Draft:
    """Draft a mapping. `currency` is the one that the rates are against, or their pair, if the user has said."""
    drafts = [found for survey in surveys(data) if (found := _draft_for(survey, currency))]
    if not drafts:
        remedy = "Write its mapping by hand: docs/sources.md has each shape of reply, and the presets."
        raise PlatformError(Code.FILE_UNRECOGNISED, "no table of rates with their currencies was found", remedy)
    return max(drafts, key=lambda each: each[0])[1]


def _draft_for(survey: Survey, currency: tuple[str, ...]) -> tuple[int, Draft] | None:
    """Draft a mapping for one table, and count the rates that are then of their usual sizes."""
    rates, draft = survey.rates, Draft()
    if not rates:
        return None
    draft.set("dataset", "fx_spot")
    if survey.path:
        draft.set("records", survey.path, "Each record at this path is a row.")
    across = pl.Series([each.heading for each in rates if is_a_date(each.heading)], dtype=pl.String)
    if len(across):
        draft.set("across", "valid_at", "Each column is a date.")
        propose_order(across, draft)
    days = days_of(across)[0] if len(across) else propose_dates(survey, draft)
    if sum(bool(canonical_tenor(each.heading)) for each in rates) > 1:
        return 0, _as_a_curve(draft)
    is_recent = days is None or bool((days >= _RECENT_FROM).any())
    order = days.arg_sort() if days is not None and not len(across) else None
    layouts = list(_layouts(survey, rates, currency))
    by_mark = {
        mark: {each: fits_of(list(_samples(each, mark, order)), is_recent) for each in layouts}
        for mark in _decimal_marks(rates)
    }
    mark = max(
        by_mark, key=lambda mark: max((sum(map(bool, each.values())) for each in by_mark[mark].values()), default=0)
    )
    fits = by_mark[mark]
    counts = {layout: sum(map(bool, found.values())) for layout, found in fits.items()}
    if not any(counts.values()):
        return 0, _with_nothing_named(survey, rates, currency, draft)
    best = max(counts, key=counts.__getitem__)
    rivals = [
        each
        for each in counts
        if (each.names, each.against) == (best.names, best.against) and 2 * counts[each] > counts[best]
    ]
    best = best if best.has_dates_across or not best.rate else _propose_rate(rivals, draft)
    if len(by_mark) > 1:
        draft.set("decimal_mark", mark)
    if own_rate := _rate_against_itself(best, mark):
        why = f"The file gives {best.against} a rate of {own_rate:g}, so its rates are against another currency."
        draft.doubt("direction", f"{why} Run this again with that one as --currency.", ["after that"])
    _propose_series(best, settle(fits[best], _states_its_order(best), is_recent), list(fits[best]), draft)
    return counts[best], draft


def _decimal_marks(rates: list[Column]) -> list[DecimalMark]:
    """List the marks to try. The one under which more rates are of their usual sizes is taken."""
    return ["point", "comma"] if any(each.distinct.str.contains(",").any() for each in rates) else ["point"]


def _rate_against_itself(layout: Layout, mark: DecimalMark) -> float | None:
    """Give the rate of the currency that all rates are said to be against, unless it has none, or it is 0 or 1."""
    if not isinstance(layout.against, str):
        return None
    own = (value for name, codes, value in _newest(layout, mark, None) if codes == (layout.against,))
    return next((value for value in own if not re.fullmatch("10*", f"{value:.0f}") or value % 1), None)


def _layouts(survey: Survey, rates: list[Column], currency: tuple[str, ...]) -> Iterator[Layout]:
    named = sorted((each for each in survey.columns if each.has_currencies), key=lambda each: not each.has_plain_codes)
    varying = [each for each in named if len(each.distinct) > 1]
    constant = [each for each in named if len(each.distinct) == 1]
    told: list[Column | str | None] = [*(currency if len(currency) == 1 else ()), None]
    if not varying and any(currencies_in(each.heading) for each in rates):
        yield from (Layout(survey, (), each) for each in (*constant, *told))
    for rate in rates:
        for names in varying or constant:
            others = [each for each in constant if each is not names]
            yield from (
                Layout(survey, (names,), each, rate)
                for each in (*others, *told[:-1], *currencies_in(rate.heading)[-1:], None)
            )
        yield from (Layout(survey, pair, None, rate) for pair in permutations(varying, 2))
        if len(currency) == 2:
            yield Layout(survey, (), "/".join(currency), rate)


def _newest(layout: Layout, mark: DecimalMark, order: pl.Series | None) -> Iterator[tuple[str, tuple[str, ...], float]]:
    """Give each series' name, the currencies in that, and its newest rate for one unit. `order` sorts rows by date."""
    unit = _unit_column(layout.survey)
    size = pl.lit(unit.cells).cast(pl.Float64, strict=False) if unit else pl.lit(None)
    size = 10**size if unit and label(unit.heading) == UNIT_MULT else size
    wide = (each for each in layout.survey.rates if not re.search(_NOT_THE_RATE, each.heading.lower()))
    for column in [layout.rate] if layout.rate else wide:
        names = [pl.lit(each.cells) for each in layout.names] or [pl.lit("" if layout.rate else column.heading)]
        rows = plain_numbers(column.cells.to_frame("value"), mark).select(
            pl.col("value").cast(pl.Float64, strict=False), name=pl.concat_str(names, separator="/"), unit=size
        )
        rows = (rows if order is None else rows[order]).filter(
            pl.col("value") > 0, pl.col("value").is_finite(), pl.col("name").is_not_null()
        )
        for value, name, units in rows.unique("name", keep="last", maintain_order=True).rows():
            codes = (
                [code for part in name.split("/") for code in currencies_in(part)]
                if layout.names[1:]
                else currencies_in(name)
            )
            yield name, tuple(codes), value / (units or unit_in(name) or 1)


def _samples(layout: Layout, mark: DecimalMark, order: pl.Series | None) -> Iterator[Sample]:
    """Give the newest rate of each series that has a whole pair."""
    against = layout.against.distinct[0] if isinstance(layout.against, Column) else layout.against or ""
    for name, codes, value in _newest(layout, mark, order):
        pair = codes if len(codes) == 2 else (*codes, *currencies_in(against))
        if len(set(pair)) == len(pair) == 2 and (len(codes) < 2 or not layout.against or not layout.names):
            yield Sample(name, (pair[0], pair[1]), value, bool(_unit_column(layout.survey) or unit_in(name)))


def _unit_column(survey: Survey) -> Column | None:
    return next((each for each in survey.columns if each.has_units), None)


def _states_its_order(layout: Layout) -> bool:
    """Say whether the file, or the user, writes which currency is the base."""
    columns = [each for each in (*layout.names, layout.against) if isinstance(each, Column)]
    if len(columns) == 2:
        return all(re.search(words, label(each.heading)) for words, each in zip((_BASE, _QUOTE), columns, strict=True))
    return not layout.against or "/" in str(layout.against)


def _propose_rate(rivals: list[Layout], draft: Draft) -> Layout:
    """Pick the mid among the columns whose numbers are of the usual sizes, or else a bid and an ask."""
    by_heading = {each.rate.heading: each for each in rivals if each.rate}
    plain = [each for each in by_heading if not re.search(_NOT_THE_RATE, each.lower())]
    bids, asks = ([each for each in plain if re.search(words, label(each))] for words in (_BID, _ASK))
    others = [each for each in plain if each not in (*bids, *asks)]
    mids = next(filter(None, ([each for each in others if re.search(words, label(each))] for words in _MIDS)), others)
    if len(mids) == 1:
        draft.set("columns", {"mid_rate": mids[0]})
        return by_heading[mids[0]]
    if not mids and len(bids) == len(asks) == 1:
        draft.set(
            "columns", {"bid_rate": bids[0], "ask_rate": asks[0]}, "The mid is halfway between the bid and the ask."
        )
        return by_heading[bids[0]]
    draft.doubt("columns", f"No one of these columns is plainly the mid: {listed(by_heading)}.", by_heading, "mid_rate")
    return rivals[0]


def _propose_series(layout: Layout, settled: dict[Sample, Fit], samples: Sequence[Sample], draft: Draft) -> None:
    """Add the keys that give each series its pair and its unit, and that leave out a series which is in doubt."""
    if not settled:
        why = f"{listed(each.name for each in samples)} could be either way up."
        draft.doubt("direction", why, ["quote_per_base", "base_per_quote"])
        settled = dict.fromkeys(samples, Fit(False))
    pairs = {each.name: each.pair[::-1] if fit.is_reversed else each.pair for each, fit in settled.items()}
    left_out = [each.name for each in samples if each not in settled]
    leaving_out = f"These fit no usual size, or fit two, and are left out: {listed(left_out)}." if left_out else ""
    if len(left_out) > len(settled):
        draft.doubt("where", f"Most series fit no usual size: {listed(left_out)}.", ["the rows to keep"])
        return
    directions = {fit.is_reversed for fit in settled.values()}
    sample, fit = next(iter(settled.items()))
    (base, quote), value = pairs[sample.name], sample.value / float(unit_size(fit.unit) or 1)
    check = f"Check the direction: one {base} is {value:.6g} {quote}."
    if not layout.names and layout.rate:
        draft.set("constants", {"pair": "/".join(pairs[sample.name])}, check)
    elif layout.names[1:] or (
        layout.names and layout.against and layout.names[0].has_plain_codes and len(directions) == 1
    ):
        _by_columns(layout, fit.is_reversed, check, draft)
        misfits = [*left_out, *(each.name for each, its in settled.items() if its.is_reversed != fit.is_reversed)]
        if misfits and layout.names[1:]:
            draft.doubt("where", f"These do not fit the others: {listed(misfits)}.", ["the rows to keep"])
        elif misfits:
            draft.set("where", {layout.names[0].heading: {"not": misfits}}, leaving_out)
    else:
        _by_aliases(layout, pairs, left_out, draft, f"{check} {leaving_out}")
    _propose_units(layout, settled, pairs, draft)
    if layout.names:
        draft.set("skip_unknown", True, "Skip what is not a currency, such as an index.")
        if layout.rate and not layout.has_dates_across:
            draft.set("no_value", ["", "-", "0", "N/A", "N.A.", "ND"], "These cells mean that there is no rate.")


def _by_columns(layout: Layout, is_reversed: bool, why: str, draft: Draft) -> None:
    sides = ("quote_currency", "base_currency") if is_reversed else ("base_currency", "quote_currency")
    for field, source in zip(sides, (*layout.names, layout.against), strict=False):
        if isinstance(source, Column) and (source.has_plain_codes or len(source.distinct) > 1):
            draft.set("columns", {field: source.heading}, why * (field == sides[0]))
        elif source:
            draft.set(
                "constants", {field: currencies_in(source.distinct[0] if isinstance(source, Column) else source)[0]}
            )


def _by_aliases(layout: Layout, pairs: dict[str, Pair], left_out: list[str], draft: Draft, why: str) -> None:
    """Give each name its own pair. A name that is left out is skipped, even if it could be read as a pair."""
    aliases = {name: "/".join(pair) for name, pair in pairs.items()}
    if layout.names:
        draft.set("columns", {"pair": layout.names[0].heading})
        if left_out:
            draft.set("where", {layout.names[0].heading: {"not": left_out}})
    else:
        draft.set("across", "pair", "Each column is a pair.")
        left_out = [
            each.heading for each in layout.survey.rates if each.heading not in aliases and currencies_in(each.heading)
        ]
        sides = {name: found for name in aliases if (found := re.match(_SIDE, name))}
        if len(sides) == len(aliases) == 2 * len(set(aliases.values())):
            draft.set("across_pattern", _SIDE, "Each pair has a bid and an ask.")
            aliases = {sides[name]["pair"]: pair for name, pair in aliases.items()}
        elif doubled := [
            name for name, pair in aliases.items() if name in sides or list(aliases.values()).count(pair) > 1
        ]:
            draft.doubt(
                "ignore",
                f"These columns are not each the one mid of a pair: {listed(doubled)}.",
                ["those that are not the mid"],
            )
        if left_out and "ignore" not in draft.keys:
            draft.set("ignore", left_out)
    draft.set("aliases", aliases, why)


def _propose_units(layout: Layout, settled: dict[Sample, Fit], pairs: dict[str, Pair], draft: Draft) -> None:
    if column := _unit_column(layout.survey):
        draft.set("columns", {"unit": column.heading}, f"{column.heading} says how many units a rate is for.")
        if column.cells.has_nulls():
            draft.set("extract", {"unit": ".*"}, "With this, a rate whose unit is empty is for one unit.")
    found = {
        (pairs[each.name][0], str((not column and unit_in(each.name)) or fit.unit)) for each, fit in settled.items()
    }
    if len(dict(found)) < len(found):
        draft.doubt("units", "The rates of one currency are for different numbers of units.", ["a unit for each"])
    elif units := {code: int(unit) if unit.isdigit() else unit for code, unit in sorted(found) if unit != "1"}:
        draft.set("units", units, "By their names or their sizes, these rates are not for one unit. Check that.")


def _with_nothing_named(survey: Survey, rates: list[Column], currency: tuple[str, ...], draft: Draft) -> Draft:
    """Finish the draft of a table whose rates could not be matched with any pair."""
    names = [each for each in survey.columns if each.has_currencies] or [
        each for each in rates if currencies_in(each.heading)
    ]
    if names and not currency:
        why = "The file names one currency of each pair. Run this again with the other, as in --currency EUR."
    elif names:
        why = f"The rates are not of their usual sizes against {'/'.join(currency)}. Check --currency."
    elif len(rates) == 1:
        why = "The file does not name its pair. Run this again with it, as in --currency NZD/USD."
    else:
        why = "The headings name no currencies. Give each its pair under aliases, with across = 'pair'."
    draft.doubt("constants", why, ["the pair"], "pair")
    return draft


def _as_a_curve(draft: Draft) -> Draft:
    draft.doubt("dataset", "The columns are tenors, but of which curve?", ["government_yields", "swap_curve"])
    draft.set("across", "tenor")
    draft.doubt("rate_unit", "The file does not give its unit.", ["percent", "fraction", "basis_points"])
    draft.doubt("constants", "The file does not name its country.", ["a country, such as NZ"], "jurisdiction")
    columns = draft.keys.get("columns")
    if isinstance(columns, dict) and "valid_at" in columns:
        columns["date"] = columns.pop("valid_at")
    return draft
