"""The main job: load FX rates, write the current ones to payments.fx_rates, and announce the change.

fetch -> normalise -> validate -> store -> validate -> upsert -> emit
"""

from dataclasses import replace

from blocks.exits import exiting
from blocks.platform import Platform
from blocks.settings import read_settings
from domain.alerts import missing_fx, stale_fx
from domain.delivery.fx_rates import FX_RATES
from domain.fx.headline import main_pairs, require_fresh
from domain.sources.registry import LoadRequest
from domain.sources.sample import SAMPLE, SAMPLE_NOTICE, SAMPLE_TIME
from flows.support import engine, measures
from flows.support.arguments import parse_loads
from flows.support.pipelines import deliver, load
from flows.support.summary import summarised
from tasks.alerting import raise_alerts
from tasks.ordering import check_order
from tasks.setup import configured_source, connect, is_first_run, plan_loads


@engine.platform_flow(timeout_minutes=15, needs=["payments_dsn", "event_bus", "alert_topic_arn"])
def fx_writeback(sources: list[LoadRequest] | None = None, trace_id: str | None = None) -> None:
    """Load FX rates, write the current ones to payments.fx_rates, and emit market_rates_updated.

    Args:
        sources: What to load. With none, the sources in BRP_FX_SOURCES.
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        platform = connect(FX_RATES, needs=["alert_topic_arn"])
        with summary.going_on():
            check_order(platform)
        if sources is None and is_first_run(platform):
            platform = replace(platform, settings=platform.settings.model_copy(update={"now": SAMPLE_TIME}))
            summary.add(*SAMPLE_NOTICE)
            load(platform, summary, SAMPLE.source, SAMPLE, delivering=FX_RATES)

        for job in plan_loads(platform, sources or []):
            load(platform, summary, *job, delivering=FX_RATES)
        for name in platform.settings.fx_sources if sources is None else ():
            with summary.going_on():
                load(platform, summary, configured_source(platform, name, "BRP_FX_SOURCES"), None, delivering=FX_RATES)

        rates, written = deliver(platform, summary, FX_RATES)
        required, now = platform.settings.required_pairs, platform.now()
        summary.add(*raise_alerts(platform, [*stale_fx(written.held, now), missing_fx(written.held, required)]))
        summary.show(main_pairs(rates, required, now))
        measures.fx_writeback(rates, written, required, now)
        require_fresh(rates, now)


if __name__ == "__main__":
    with exiting():
        requests = parse_loads("fx_writeback", __doc__.partition("\n")[0])
        plan_loads(Platform(read_settings()), requests)
        engine.run(fx_writeback, sources=requests or None)
