"""Says why a question about a pair has no answer."""

from datetime import date

from brp.adapters.warehouse.statements import query
from brp.domain.bkbm import today
from brp.domain.errors import Code, PlatformError
from brp.domain.fx.crosses import SMALLEST_TO_START, Pair
from brp.domain.fx.currencies import real_currencies
from brp.domain.fx.spot_rate import SpotRate
from brp.services.answers.inquiry import Inquiry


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
    spans = [row for row in inquiry.session.rows(query("history.spans")) if provider_id in (None, row["provider_id"])]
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
