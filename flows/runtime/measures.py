"""The typed log events and the metrics that operations watch."""

from collections.abc import Collection
from datetime import date, datetime

from brp.adapters.telemetry import log, metric
from brp.domain.delivery.fx_rates import FX_RATES
from brp.domain.delivery.mirror import AnyMirror
from brp.domain.delivery.rates import FxRate
from brp.domain.errors import PlatformError
from brp.domain.fx.crosses import Pair
from brp.domain.outcomes import Emission, WriteBack
from brp.domain.rows import Row
from brp.terminal import wording


def written_back(mirror: AnyMirror, written: WriteBack) -> None:
    if written.latency is not None:
        metric("writeback_latency_seconds", written.latency.total_seconds(), dataset=mirror.dataset)


def fx_emitted(emission: Emission) -> None:
    metric("market_rates_updated_emitted_total", emission.sent)


def fx_writeback(rates: list[FxRate], written: WriteBack, required: Collection[Pair], now: datetime) -> None:
    written_back(FX_RATES, written)
    metric("fx_rates_upserted_total", written.written)
    for rate in rates:
        if rate.pair in required:
            metric("fx_rate_age_seconds", (now - rate.valid_at).total_seconds(), pair="/".join(rate.pair))
    if any(rate.is_fresh(now) for rate in rates):
        log("fx_spot_writeback_completed", wording.write_back(written, has_bus=True)[0], rows_written=written.written)
    else:
        log("fx_spot_empty", "There is no fresh FX rate to write.", "ERROR")


def bkbm_day(day: date, rates: list[Row], failure: PlatformError | None) -> None:
    is_carried = any(rate["quality_flag"] == "CARRIED_FORWARD" for rate in rates)
    outcome = "carried_forward" if is_carried else "published" if rates else "failed"
    if not failure:
        log("nzfma_fetch_succeeded", f"NZFMA answered for {day}.", jurisdiction="NZ")
    elif failure.code.name == "NZFMA_PAYLOAD_INVALID":
        log("nzfma_payload_invalid", failure.cause, "ERROR", "NZ", error_code=failure.code.name)
    elif is_carried:
        log("nzfma_unavailable_carry_forward", failure.cause, "WARNING", "NZ", error_code=failure.code.name)
    log("bkbm_ingestion_completed", f"BKBM for {day}: {outcome}.", jurisdiction="NZ", rate_date=day, outcome=outcome)
    metric("bkbm_ingestion_total", 1, outcome=outcome)


def bkbm_alarm(alarm: Row) -> None:
    days = alarm["consecutive_carry_forward_days"]
    kind, level = ("alert_fired", "ERROR") if alarm["alarm"] else ("check_ok", "INFO")
    log(f"bkbm_carry_forward_{kind}", f"Business days without a published BKBM: {days}.", level, "NZ")
    metric("bkbm_carry_forward_consecutive_days", days)
