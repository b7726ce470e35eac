"""Reports what a write-back or a day's BKBM came to: in the summary, and as logs, metrics and Prefect events."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Any

from brp.bootstrap import Platform
from brp.core.errors import PlatformError
from brp.core.telemetry import log, metric
from brp.core.text import Row
from brp.core.vocabulary import Pair
from brp.delivery.fx_rates import FX_RATES, FxRate, main_pairs, provider_changes, require_fresh
from brp.delivery.write_back import Route, WriteBack, describe_write_back
from brp.outbox.alerts import Alert, Condition, describe_alerts, missing_fx, stale_fx
from brp.outbox.messages import Emission, describe_emission
from flows.runtime.summary import Summary
from tasks import prefect_events, signals
from tasks.alerting import raise_alerts


def written_back(summary: Summary, route: Route[Any], written: WriteBack) -> None:
    summary.add(*describe_write_back(written, has_bus=bool(route.bus.name)))
    if written.latency is not None:
        metric("writeback_latency_seconds", written.latency.total_seconds(), dataset=route.mirror.dataset)


def emitted(summary: Summary, route: Route[Any], emission: Emission) -> None:
    summary.add(*describe_emission(emission))
    if route.mirror is FX_RATES:
        metric("market_rates_updated_emitted_total", emission.sent)


def require_fresh_fx(platform: Platform, summary: Summary, rates: list[FxRate], written: WriteBack) -> None:
    """Show the main pairs, raise an alert for any stale or missing rate, and fail if no rate is fresh."""
    required, now = platform.settings.required_pairs, platform.now()
    news: list[Alert | Condition] = [*stale_fx(written.target_rows, now), missing_fx(written.target_rows, required)]
    news += provider_changes(rates, required, now)
    summary.add(*describe_alerts(raise_alerts(platform.warehouse, news, platform.alert_destinations, now)))
    summary.show(main_pairs(rates, required, now))
    _measure_fx(rates, written, required, now)
    require_fresh(rates, now)


def _measure_fx(rates: list[FxRate], written: WriteBack, required: Collection[Pair], now: datetime) -> None:
    metric("fx_rates_upserted_total", written.written)
    for rate in rates:
        if rate.pair in required:
            metric("fx_rate_age_seconds", (now - rate.valid_at).total_seconds(), pair="/".join(rate.pair))
    if any(rate.is_fresh(now) for rate in rates):
        log("fx_spot_writeback_completed", describe_write_back(written, has_bus=True)[0], rows_written=written.written)
    else:
        log("fx_spot_empty", "There is no fresh FX rate to write.", "ERROR")


def bkbm_day(day: date, rates: list[Row], failure: PlatformError | None, is_alarming: bool) -> None:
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
    labels = {"brp.bkbm.date": str(day), **(signals.BKBM_ALARM if is_alarming else {})}
    prefect_events.emit(signals.BKBM_DAY[outcome], [signals.BKBM], labels)


def bkbm_checked(alarm: Row) -> None:
    days = alarm["consecutive_carry_forward_days"]
    kind, level = ("alert_fired", "ERROR") if alarm["alarm"] else ("check_ok", "INFO")
    log(f"bkbm_carry_forward_{kind}", f"Business days without a published BKBM: {days}.", level, "NZ")
    metric("bkbm_carry_forward_consecutive_days", days)
    labels = {"brp.bkbm.days-missed": str(days), **(signals.BKBM_ALARM if alarm["alarm"] else {})}
    prefect_events.emit(signals.BKBM_CHECKED, [signals.BKBM], labels)
