"""Gives any pair's rate, now or on a date, and converts an amount at it. If there is no rate, it says why."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from operator import itemgetter

from brp.answers.inquiry import Inquiry
from brp.changes.policy import read_policy
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row
from brp.core.vocabulary import MINOR_UNIT, Pair, real_currencies
from brp.rates import board_store
from brp.rates.board import make_board, suspensions_of
from brp.rates.board_store import read_board_offers, suspended_names
from brp.rates.crosses import SMALLEST_TO_CONTINUE, SMALLEST_TO_START, exact_mid, quote_of, rate_along
from brp.sources.bkbm_days import today
from brp.warehouse import views
from brp.warehouse.schema import query

_PLACES = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF BEF BYR ESP GRD ITL LUF PTE TRL",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
    8: "XAG XAU XDR XPD XPT",  # These have no minor unit, so they keep as many places as a rate has.
}
MINOR_PLACES = {code: places for places, codes in _PLACES.items() for code in codes.split()}
"""These are ISO 4217's minor units, where they are not hundredths. Babel's follow everyday cash, which differs."""
USUAL_PLACES = 2
_AMOUNT = r"[+-]?(?:[0-9]{1,18}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5})?(?:\.[0-9]{0,18})?"
_SIGNIFICANT_DIGITS = 8


@dataclass(frozen=True)
class SpotRate:
    """A spot rate is in quote units for one base unit. Its decimals are rounded once, to eight places."""

    base_currency: str
    quote_currency: str
    mid_rate: Decimal
    bid_rate: Decimal | None
    ask_rate: Decimal | None
    valid_at: datetime
    stale_after: datetime
    is_derived: bool
    provider_id: str
    """This is `override` for a manual rate, whose id is then the `source_version`."""
    source_version: str
    ingested_at: datetime
    rate_date: date
    exact_mid: Fraction = field(repr=False)
    """This is the mid before it was rounded."""
    row_ids: tuple[int, ...] = field(default=(), repr=False)
    """These are the stored quotes that it was worked out from."""

    @property
    def pair(self) -> tuple[str, str]:
        return self.base_currency, self.quote_currency

    def as_row(self) -> Row:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


@dataclass(frozen=True)
class Conversion:
    """A conversion gives an amount in another currency. The amount was multiplied by the rate before it was rounded."""

    amount: Decimal
    from_currency: str
    to_currency: str
    rate: Decimal
    converted: Decimal
    rate_date: date
    provider_id: str | None
    """This is None if the two currencies are the same."""
    is_derived: bool
    stale_after: datetime | None


def read_amount(amount: Decimal | int | str) -> Decimal:
    if isinstance(amount, float | bool):
        raise UsageError(
            f"the amount {amount} is a {type(amount).__name__}, which is not exact", "Give a Decimal or text."
        )
    text = f"{amount:f}" if isinstance(amount, Decimal) else str(amount).strip()
    if not (re.fullmatch(_AMOUNT, text) and re.search("[0-9]", text)):
        raise UsageError(
            f"{text[:40]} is not an amount", "Write it as 1234.50 or 1,234.50, with up to 18 digits on each side."
        )
    return Decimal(text.replace(",", ""))


def read_currency(text: str) -> str:
    if re.match(MINOR_UNIT, text.strip()):
        raise UsageError(f"{text} stands for a minor unit, such as pence", "Give whole units, under the ISO code.")
    if not re.fullmatch("[A-Za-z]{3}", text.strip()):
        raise UsageError(f"{text[:40]} is not a currency", "Give its three-letter code, such as NZD.")
    return text.strip().upper()


def in_currency(amount: Fraction, currency: str) -> Decimal:
    """Round an amount once, half to even, to its currency's minor unit."""
    return _rounded(amount, MINOR_PLACES.get(currency, USUAL_PLACES))


def as_rate(rate: Fraction) -> Decimal:
    """Round a rate to eight places or, if it is too small for those to show it, to eight significant digits."""
    places = 8
    while rate < SMALLEST_TO_START and rate * 10**places < 10 ** (_SIGNIFICANT_DIGITS - 1):
        places += 1
    return _rounded(rate, places)


def _rounded(number: Fraction, places: int) -> Decimal:
    return Decimal(
        f"{round(number * 10**places)}e-{places}"
    )  # Unlike arithmetic, this ignores the context's precision.


def spot_rate(
    inquiry: Inquiry,
    pair: Pair,
    on: date | None = None,
    provider: str | None = None,
    allow_stale: bool = False,
    smallest: Decimal = SMALLEST_TO_START,
) -> SpotRate:
    """Give a pair's rate, or raise an error that says why there is none. A current rate must be fresh."""
    found = None if on or provider else _on_the_board(inquiry, pair)
    if not found:
        found = _worked_out(inquiry, pair, on, provider)
        if not found or (found.is_derived and found.mid_rate < smallest):
            raise no_rate(inquiry, pair, on, provider, *wider_search(inquiry, pair, on, provider))
    if not on:
        inquiry.require_fresh(f"{'/'.join(pair)} from {found.provider_id}", found.stale_after, allow_stale)
    return found


def all_rates(inquiry: Inquiry, on: date | None = None, provider: str | None = None) -> list[Row]:
    """List every published pair, and NZD and AUD against every currency. A current rate says whether it is stale."""
    if on:
        return [each.as_row() for each in rates_on(inquiry, on, None, provider)]
    rows = _board_rows(inquiry, provider) if provider else inquiry.session.rows(query("fx.current"))
    return [row | {"is_stale": row["stale_after"] < inquiry.now} for row in rows]


def rates_on(inquiry: Inquiry, day: date, pair: Pair | None, provider: str | None) -> list[SpotRate]:
    """Give a date's rate of one pair, however small, or those of all pairs. `market.v_fx_daily` has the same choice."""
    scope, values = scope_of(day, day, pair, inquiry.provider_id(provider))
    sql = query("periods.chosen_on", chosen=views.fx_chosen(replace(scope, has_published=not pair)))
    rows = [row for row in inquiry.session.rows(sql, **values) if pair or not row["is_too_small"]]
    quotes = quotes_by_id(inquiry, (row[end] for row in rows for end in ("first_row_id", "last_row_id")))
    rates = []
    for row in rows:
        legs = [quotes[row_id] for row_id in dict.fromkeys([row["first_row_id"], row["last_row_id"]])]
        rate = rate_along((row["base_currency"], row["quote_currency"]), map(quote_of, legs))
        newest = max(legs, key=itemgetter("load_seq"))
        rates.append(
            _as_spot_rate(newest | vars(rate), exact_mid(rate.base_currency, rate.legs), legs, row["rate_date"])
        )
    return rates


def scope_of(first: date, last: date, pair: Pair | None, provider_id: str | None) -> tuple[views.FxScope, Row]:
    """Give the scope of a question about some dates, and the values that its query takes."""
    values: Row = {"first_day": first, "last_day": last}
    values |= {"base": pair[0], "quote": pair[1]} if pair else {}
    values |= {"provider_id": provider_id} if provider_id else {}
    return views.FxScope(has_dates=True, has_pair=bool(pair), has_provider=bool(provider_id)), values


def rates_by_provider(inquiry: Inquiry, pair: Pair, on: date | None) -> Iterator[SpotRate]:
    """Give the rate of each provider that has one, whether or not it may be served."""
    quoting = inquiry.session.rows(query("fx.quoting_both"), base=pair[0], quote=pair[1])
    for provider_id in sorted(row["provider_id"] for row in quoting):
        yield from filter(None, [_worked_out(inquiry, pair, on, provider_id)])


def convert(
    inquiry: Inquiry,
    amount: Decimal,
    pair: Pair,
    on: date | None = None,
    provider: str | None = None,
    allow_stale: bool = False,
) -> Conversion:
    """Convert at the unrounded mid, and round the result once."""
    if pair[0] == pair[1]:
        converted = in_currency(Fraction(amount), pair[1])
        return Conversion(amount, *pair, as_rate(Fraction(1)), converted, on or inquiry.now.date(), None, False, None)
    found = spot_rate(inquiry, pair, on, provider, allow_stale, smallest=Decimal(0))
    return Conversion(
        amount,
        *pair,
        rate=as_rate(found.exact_mid),
        converted=in_currency(Fraction(amount) * found.exact_mid, pair[1]),
        rate_date=found.rate_date,
        provider_id=found.provider_id,
        is_derived=found.is_derived,
        stale_after=found.stale_after,
    )


def wider_search(inquiry: Inquiry, pair: Pair, on: date | None, provider: str | None) -> tuple[bool, SpotRate | None]:
    """Say whether a pair has no rate only because it is too small to give, and find any from a provider left out."""
    if any_size := _worked_out(inquiry, pair, on, provider):
        return any_size.exact_mid < SMALLEST_TO_START, None
    return False, next(rates_by_provider(inquiry, pair, on), None)


def _worked_out(inquiry: Inquiry, pair: Pair, on: date | None, provider: str | None) -> SpotRate | None:
    """Work out a pair's rate, however small: for a date, or else as the board would have it."""
    if on:
        return next(iter(rates_on(inquiry, on, pair, provider)), None)
    rows = [
        row for row in _board_rows(inquiry, provider, pair) if (row["base_currency"], row["quote_currency"]) == pair
    ]
    return _from_the_board(inquiry, rows[0]) if rows else None


def _board_rows(inquiry: Inquiry, provider: str | None, wanted: Pair | None = None) -> list[Row]:
    """Make the board afresh: with one more pair, or of one provider's rates alone."""
    session = inquiry.session
    offers = read_board_offers(session, inquiry.now, read_policy(session).guards(is_fetched=False))
    if provider:
        offers = replace(offers, order=inquiry.order(provider), overrides=())
    loads = {row["load_seq"]: row for row in session.rows(query("board.loads"))}
    return [board_store.as_row(rate, loads) for rate in make_board(offers, inquiry.now, wanted).values()]


def _on_the_board(inquiry: Inquiry, pair: Pair) -> SpotRate | None:
    rows = inquiry.session.rows(query("fx.on_the_board"), base=pair[0], quote=pair[1])
    return _from_the_board(inquiry, rows[0]) if rows else None


def _from_the_board(inquiry: Inquiry, row: Row) -> SpotRate:
    row_ids = list(map(int, row["row_ids"].split()))
    quotes = quotes_by_id(inquiry, row_ids)
    legs = [quotes[row_id] for row_id in row_ids]
    as_stored = exact_mid(row["base_currency"], map(quote_of, legs)) if legs else row["mid_rate"]
    rate_date = min((leg["rate_date"] for leg in legs), default=row["valid_at"].date())
    return _as_spot_rate(row, Fraction(row["exact_mid"] or as_stored), legs, rate_date)


def quotes_by_id(inquiry: Inquiry, row_ids: Iterable[int]) -> dict[int, Row]:
    numbers = ", ".join(map(str, sorted(set(row_ids))))
    return (
        {row["row_id"]: row for row in inquiry.session.rows(query("fx.quotes_by_id", row_ids=numbers))}
        if numbers
        else {}
    )


def _as_spot_rate(row: Row, mid: Fraction, legs: list[Row], rate_date: date) -> SpotRate:
    row = row | {"exact_mid": mid, "rate_date": rate_date, "row_ids": tuple(leg["row_id"] for leg in legs)}
    if row["is_derived"] and row["mid_rate"] < SMALLEST_TO_CONTINUE:
        row["mid_rate"] = as_rate(mid)
    return SpotRate(**{each.name: row[each.name] for each in fields(SpotRate)})


def no_rate(
    inquiry: Inquiry,
    pair: Pair,
    when: date | str | None,
    provider: str | None,
    is_too_small: bool = False,
    unserved: SpotRate | None = None,
    dates: tuple[date, date] = (date.min, date.max),
) -> PlatformError:
    """Build the error. `unserved` is a rate from a provider that the question left out, if there is one.

    If `when` names a period or a range, `dates` has its first and last days.
    """
    name = "/".join(pair)
    what = f"there is no {name} rate" + (f" from {provider}" if provider else "")
    what += (f" for {when}" if when else "") + (" as it was known then" if inquiry.as_of else "")
    suspended = suspensions_of(pair, suspended_names(inquiry.session))
    if suspended and not when:
        why, remedy = f"{min(suspended)} is suspended", "`brp show changes` says why, and `brp resume` puts it back."
    elif is_too_small:
        why = f"it falls below {SMALLEST_TO_START}, where eight places cannot hold it"
        remedy = f"Ask for {pair[1]}/{pair[0]}, or use `brp convert`, which does not round the rate."
    elif isinstance(when, date) and when > today(inquiry.now):
        why, remedy = "that date has not come", "Check the date."
    elif unserved:
        why = f"only {unserved.provider_id} has it" + ("" if provider else ", and the provider order leaves that out")
        remedy = f"Add --provider {unserved.provider_id}, or see `brp order`."
    else:
        why, remedy = _held(inquiry, pair, (when, when) if isinstance(when, date) else dates, provider) or _not_loaded(
            inquiry, pair, provider
        )
    return PlatformError(Code.RATE_NOT_FOUND, f"{what}: {why}", remedy)


def _held(inquiry: Inquiry, pair: Pair, dates: tuple[date, date], provider: str | None) -> tuple[str, str] | None:
    """Find an open hold on either currency, from the provider that was asked for if one was."""
    provider_id, holds = (
        inquiry.provider_id(provider),
        inquiry.session.rows(query("explain.open_holds"), dataset="fx_spot"),
    )
    for hold in (each for each in holds if provider_id in (None, each["provider_id"])):
        is_then = dates[0] <= hold["rate_date"] <= dates[1]
        if is_then and set(pair) & set(hold["series"].split("/")):
            return f"hold {hold['id']} is open ({hold['reason']})", "Release or dismiss it: see `brp show holds`."
    return None


def _not_loaded(inquiry: Inquiry, pair: Pair, provider: str | None) -> tuple[str, str]:
    provider_id = inquiry.provider_id(provider)
    spans = [row for row in inquiry.session.rows(query("periods.spans")) if provider_id in (None, row["provider_id"])]
    if not spans and inquiry.as_of:
        return "no exchange rates had been loaded by then", "`brp show runs` gives the time of each load."
    if not spans:
        return "no exchange rates have been loaded", "Load some, for example with `brp ingest ecb`."
    dates = []
    for currency in pair:
        own = [row for row in spans if currency in (row["base_currency"], row["quote_currency"])]
        if not own:
            is_real = currency in real_currencies()
            return f"{currency} {'has no rates' if is_real else 'is not a currency'}", "`brp show fx` lists the pairs."
        dates.append(
            f"{currency} from {min(row['first_date'] for row in own)} to {max(row['last_date'] for row in own)}"
        )
    why = f"nothing that is served links the two currencies at that time; there are rates of {' and '.join(dates)}"
    return why, "`brp show gaps` and `brp show holds --all` list what is missing."
