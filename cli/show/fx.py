"""FX spot rates."""

from datetime import date

from brp.adapters.warehouse.as_known import as_known
from brp.adapters.warehouse.provider_order import read_order
from brp.adapters.warehouse.statements import query
from brp.domain.fx.crosses import Pair
from brp.domain.fx.dated import rates_from
from cli.options import AsOf, On, PairArgument, parse_pair
from cli.output import Format, FormatOption, note, print_rows
from cli.reading import reading

_FX = ["base_currency", "quote_currency", "mid_rate", "bid_rate", "ask_rate", "valid_at", "stale_after", "is_derived"]
_FX += ["provider_id", "source_version", "ingested_at"]


def fx(pair: PairArgument = None, on: On = None, as_of: AsOf = None, style: FormatOption = Format.TABLE) -> None:
    """Current FX spot rates, in quote units for one base unit. With --on, any cross is worked out."""
    wanted = parse_pair(pair)
    with reading(as_of) as (platform, session):
        if on:
            quotes = session.rows(as_known(session, query("fx.quotes_on"), as_of), day=on.date())
            rates = rates_from(quotes, wanted, read_order(session, as_of))
        else:
            now = as_of or platform.now()
            rates = session.rows(as_known(session, query("fx.current"), as_of))
            rates = [rate | {"is_stale": rate["stale_after"] < now} for rate in rates]
            rates = [rate for rate in rates if wanted in (None, (rate["base_currency"], rate["quote_currency"]))]
    columns = _FX if on else [*_FX, "is_stale"]
    empty = {side for side in ("bid_rate", "ask_rate") if not any(rate[side] for rate in rates)}
    print_rows(rates, columns, style, [c for c in columns if c not in {"source_version", "ingested_at", *empty}])
    if not rates:
        note("No such rate was known then." if as_of else _why_no_rate(wanted, on.date() if on else None))


def _why_no_rate(pair: Pair | None, day: date | None) -> str:
    if not (pair or day):
        return "No rates yet. Load some with `brp ingest ecb`."
    what = f"No rate{' for ' + '/'.join(pair) if pair else ''}{f' on {day}' if day else ''}."
    if pair and not day:
        why = "Published pairs and those with NZD or AUD are kept, from 0.001 up; --on works out other crosses."
    else:
        why = "No provider that is served has that day, or the rate is held (`brp show holds --all`) or below 0.001."
    return f"{what} {why}"
