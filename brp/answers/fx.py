"""Gives any pair's rate, now or on a date, and converts an amount at it. If there is no rate, it says why."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

from brp.answers.inquiry import Inquiry
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row
from brp.core.vocabulary import MINOR_UNIT, Pair, real_currencies
from brp.rates.crosses import SMALLEST_TO_START, Market, Rate
from brp.rates.daily import SpotRate, rates_from
from brp.rates.order import Order, choose_fx
from brp.rates.snapshots import read_legs, read_snapshots
from brp.sources.bkbm_days import today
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

OVERRIDE = "override"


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
    order = inquiry.order(provider)
    found = None if on or provider else _served_now(inquiry, pair, smallest)
    if not (found := found or _worked_out(inquiry, pair, on, order, smallest)):
        raise no_rate(inquiry, pair, on, provider, *wider_search(inquiry, pair, on, order))
    if not on:
        inquiry.require_fresh(f"{'/'.join(pair)} from {found.provider_id}", found.stale_after, allow_stale)
    return found


def all_rates(inquiry: Inquiry, on: date | None = None, provider: str | None = None) -> list[Row]:
    """List every published pair, and NZD and AUD against every currency. A current rate says whether it is stale."""
    if on:
        return [each.as_row() for each in rates_from(_quotes_on(inquiry, on), None, inquiry.order(provider))]
    if provider:
        rows = inquiry.session.rows(query("fx.of_provider"), provider_id=inquiry.provider_id(provider))
    else:
        rows = inquiry.session.rows(query("fx.current"))
    return [row | {"is_stale": row["stale_after"] < inquiry.now} for row in rows]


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


def wider_search(inquiry: Inquiry, pair: Pair, on: date | None, order: Order) -> tuple[bool, SpotRate | None]:
    """Say whether a pair has no rate only because it is too small to give, and find any from a provider left out."""
    if any_size := _worked_out(inquiry, pair, on, order, Decimal(0)):
        return any_size.exact_mid < SMALLEST_TO_START, None
    return False, _worked_out(inquiry, pair, on, Order(), Decimal(0))


def _worked_out(inquiry: Inquiry, pair: Pair, on: date | None, order: Order, smallest: Decimal) -> SpotRate | None:
    if on:
        return next(iter(rates_from(_quotes_on(inquiry, on), pair, order, smallest)), None)
    return _worked_out_now(inquiry, pair, order, smallest)


def _quotes_on(inquiry: Inquiry, day: date) -> list[Row]:
    return inquiry.session.rows(query("fx.quotes_on"), day=day)


def _served_now(inquiry: Inquiry, pair: Pair, smallest: Decimal) -> SpotRate | None:
    """Give the rate that consumers are served. If only its inverse is served, invert that, so that the two agree."""
    if served := _served_as_it_is(inquiry, pair):
        return served
    inverse = _served_as_it_is(inquiry, (pair[1], pair[0]))
    if not inverse or 1 / inverse.exact_mid < smallest:
        return None
    bid, ask = (side and as_rate(1 / Fraction(side)) for side in (inverse.ask_rate, inverse.bid_rate))
    turned = replace(
        inverse, base_currency=pair[0], quote_currency=pair[1], is_derived=True, bid_rate=bid, ask_rate=ask
    )
    return replace(turned, mid_rate=as_rate(1 / inverse.exact_mid), exact_mid=1 / inverse.exact_mid)


def _served_as_it_is(inquiry: Inquiry, pair: Pair) -> SpotRate | None:
    session, which = inquiry.session, {"base": pair[0], "quote": pair[1]}
    for row in session.rows(query("holds.served_rate"), **which):
        if row["provider_id"] == OVERRIDE:
            (override,) = session.rows(query("holds.override"), id=row["source_version"])
            mid = Fraction(override["mid_rate"])
            return SpotRate(**row, rate_date=row["valid_at"].date(), exact_mid=1 / mid if row["is_derived"] else mid)
        offers = session.rows(query("explain.offers"), **which)
        for offer in (each for each in offers if each["provider_id"] == row["provider_id"]):
            return _described(inquiry, Rate(**{name: offer[name] for name in Rate.__dataclass_fields__}))
    return None


def _worked_out_now(inquiry: Inquiry, pair: Pair, order: Order, smallest: Decimal) -> SpotRate | None:
    """Work out a pair from each provider's newest quotes, and choose among them as the current view does."""
    offers = {}
    for provider_id in read_snapshots(inquiry.session):
        if order.allows("fx_spot", pair, provider_id):
            found = Market(read_legs(inquiry.session, provider_id)).rate(pair, smallest)
            offers[provider_id] = [found] if found else []
    chosen = choose_fx(offers, order).get(pair)
    return _described(inquiry, chosen.rate) if chosen else None


def _described(inquiry: Inquiry, found: Rate) -> SpotRate:
    first, second = found.row_ids[0], found.row_ids[-1]
    legs = inquiry.session.rows(query("fx.quotes_by_id"), first_row_id=first, second_row_id=second)
    by_id = {leg["row_id"]: leg for leg in legs}
    return SpotRate.along(found, [by_id[row_id] for row_id in found.row_ids])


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
    if is_too_small:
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
    why = f"no one provider that is served has both currencies at that time; there are rates of {' and '.join(dates)}"
    return why, "`brp show gaps` and `brp show holds --all` list what is missing."
