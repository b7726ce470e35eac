"""The few rates that a run shows, and whether it had any to give."""

from collections.abc import Sequence
from datetime import datetime

from domain.delivery.fx_rates import FX_RATES, is_fresh
from domain.errors import Code, PlatformError
from domain.fx.crosses import Pair
from domain.rows import Row, as_text

_MINUTE = "%Y-%m-%d %H:%M"


def main_pairs(rates: list[Row], pairs: Sequence[Pair], now: datetime) -> list[list[str]]:
    """Headings, then a row for each pair."""
    table, by_pair = [["Pair", "Mid", "Provider", "Valid at (UTC)", "Status"]], FX_RATES.by_key(rates)
    for pair in pairs:
        if rate := by_pair.get(pair):
            provider = rate["provider_id"] + (", derived" if rate["is_derived"] else "")
            status = f"{'fresh until' if is_fresh(rate, now) else 'STALE since'} {rate['stale_after']:{_MINUTE}}"
            table.append(["/".join(pair), as_text(rate["mid_rate"]), provider, f"{rate['valid_at']:{_MINUTE}}", status])
        else:
            table.append(["/".join(pair), "", "", "", "MISSING"])
    return table


def require_fresh(rates: list[Row], now: datetime) -> None:
    if any(is_fresh(rate, now) for rate in rates):
        return
    cause = "the warehouse has no FX rate from a provider that `brp order` lists"
    if rates:
        cause = f"every FX rate is stale: the last went stale at {max(r['stale_after'] for r in rates):{_MINUTE}} UTC"
    raise PlatformError(Code.NO_FRESH_RATES, cause)
