"""How often true rates are held, and whether injected errors are, judging each day against the one before."""

from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

from benchmarks.inputs import ecb_history
from domain.datasets.dataset import Context
from domain.fx.currencies import real_currencies
from domain.holds.judging import Evidence, judge
from domain.holds.limits import Point, business_days, limit_for
from domain.sources.ecb import ECB
from domain.sources.source import Document, read_document


def measure() -> dict[str, float]:
    document = Document(ECB, "history", ecb_history().read_bytes())
    (batch,) = read_document(document, Context(datetime.now(UTC), real_currencies())).batches
    counts: Counter[str] = Counter()
    for (currency,), rows in batch.rows.sort("valid_at").group_by("quote_currency"):
        limit = limit_for("fx_spot", ("EUR", currency), {})
        assert limit
        for before, true in pairwise(Point(*row) for row in rows.select("valid_at", "mid_rate").rows()):
            values = [("true", true.value), ("tenfold", true.value * 10), ("tenfold", true.value / 10)]
            # An inversion of a rate near 1 is a small move, which no limit could tell from a true one.
            widening = business_days(true.at, before.at) ** 0.5
            is_visible = not 0.95**widening <= 1 / true.value / before.value <= 1.05**widening
            for kind, value in [*values, ("inversion" if is_visible else "small_inversion", 1 / true.value)]:
                counts[kind] += 1
                counts[f"{kind}_held"] += bool(judge([Point(true.at, value)], {}, Evidence(before), limit))
    return {
        "holds_true_rates": counts["true"],
        "holds_true_held": counts["true_held"],
        "holds_true_held_pct": 100 * counts["true_held"] / counts["true"],
        "holds_tenfold_injected": counts["tenfold"],
        "holds_tenfold_missed": counts["tenfold"] - counts["tenfold_held"],
        "holds_inversions_injected": counts["inversion"],
        "holds_inversions_missed": counts["inversion"] - counts["inversion_held"],
        "holds_inversions_within_limit": counts["small_inversion"],
    }
