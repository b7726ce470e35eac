"""What a manual rate must be."""

from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from brp.domain.errors import UsageError
from brp.domain.fx.crosses import SMALLEST_TO_CONTINUE, Pair
from brp.domain.fx.currencies import real_currencies
from brp.domain.rows import Row

LONGEST = timedelta(days=31)
_SMALLEST = Decimal("0.00000001")


def proposal(pair: Pair, rate: str, expires_at: datetime, now: datetime) -> Row:
    if unknown := set(pair) - real_currencies():
        raise UsageError(f"{min(unknown)} is not a currency")
    try:
        mid = Decimal(rate)
        is_rate = _SMALLEST <= mid < 10**8 and mid == round(mid, 8)
    except InvalidOperation:
        is_rate = False
    if not is_rate:
        raise UsageError(f"{rate} is not a rate above zero with a decimal point and up to eight places")
    if not now < expires_at <= now + LONGEST:
        raise UsageError(f"an override must expire within the next {LONGEST.days} days")
    inverse = Decimal(round(10**8 / Fraction(mid))).scaleb(-8)
    return {
        "base_currency": pair[0],
        "quote_currency": pair[1],
        "mid_rate": round(mid, 8),
        "inverse_rate": inverse if inverse >= SMALLEST_TO_CONTINUE else None,
        "expires_at": expires_at,
    }
