"""The main job: load FX rates, write the current ones to payments.fx_rates, and announce the change.

fetch -> normalise -> validate -> store -> validate -> upsert -> emit
"""

from prefect import flow

from brp.adapters.exits import exiting
from brp.adapters.platform import Platform
from brp.domain.alerts import Alert, Condition, missing_fx, stale_fx
from brp.domain.delivery.fx_rates import FX_RATES, require_fresh
from brp.domain.sources.request import LoadRequest
from brp.services import sample
from brp.services.fetching import inlets_of
from brp.services.loading import terms_of
from brp.services.planning import Job, plan_configured, plan_loads
from brp.services.write_back import route_of
from brp.terminal import wording
from flows.runtime import command, measures, this_run
from flows.runtime.arguments import parse_loads
from flows.runtime.attempts import attempts, note_if_order_differs
from flows.runtime.guard import on_guarded_server
from flows.runtime.summary import Summary, summarised
from tasks.alerting import raise_alerts
from tasks.delivery import emit, read_served, upsert, validate_served
from tasks.loading import fetch, normalise, store, validate
from tasks.prefect_events import wake_write_backs


@on_guarded_server
@flow(name="fx_writeback", flow_run_name=this_run.run_name, timeout_seconds=15 * 60, persist_result=False)
def fx_writeback(sources: list[LoadRequest] | None = None, trace_id: str | None = None) -> None:
    """Load FX rates, write the current ones to payments.fx_rates, and emit market_rates_updated.

    Args:
        sources: What to load. With none, the sources in BRP_FX_SOURCES.
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        # With nothing configured, this gives the bundled sample and a platform on its own warehouse.
        platform, jobs = _plan(connect(), summary, sources)
        warehouse, bus = platform.warehouse, platform.outlet(FX_RATES.bus)
        note_if_order_differs(platform, summary)

        # From each source to the warehouse. One that fails does not stop the others. `store` holds any slip.
        for attempt in attempts(platform, summary, jobs):
            with attempt:
                document = fetch(attempt.job, inlets_of(platform))
                attempt.publication = normalise(document, platform.incoming_context())
                validated = validate(attempt.publication, platform.incoming_context())
                attempt.load = store(warehouse, validated, terms_of(platform, attempt.job))
                wake_write_backs(name for name in attempt.load.changed if name != FX_RATES.dataset)

        # From the warehouse to payments. Events that earlier runs left go out whatever happens.
        written = None
        try:
            rates = read_served(warehouse, FX_RATES)
            validate_served(FX_RATES, rates, platform.view_context(FX_RATES))
            written = upsert(route_of(platform, FX_RATES), rates)
            summary.add(*wording.write_back(written, has_bus=bool(bus.name)))
        finally:
            with summary.going_on():
                emission = emit(warehouse, FX_RATES, bus, platform.now, written)
                summary.add(*wording.emission(emission))
                measures.fx_emitted(emission)

        # A stale or missing rate is never passed over in silence.
        required, now = platform.settings.required_pairs, platform.now()
        news: list[Alert | Condition] = [*stale_fx(written.target_rows, now), missing_fx(written.target_rows, required)]
        summary.add(*wording.alerts(raise_alerts(warehouse, news, platform.alert_topic, now)))
        summary.show(wording.main_pairs(rates, required, now))
        measures.fx_writeback(rates, written, required, now)
        require_fresh(rates, now)


def connect() -> Platform:
    return this_run.connect("alert_topic_arn", mirror=FX_RATES)


def _plan(platform: Platform, summary: Summary, sources: list[LoadRequest] | None) -> tuple[Platform, list[Job]]:
    """List the loads: those asked for, or else those configured, or else the sample in its own warehouse."""
    if sources is not None:
        return platform, plan_loads(platform.settings, sources, this_run.sender())
    if sample.is_first_run(platform):
        platform, job = sample.replay(platform)
        summary.add(*wording.sample_notice(platform.now()))
        return platform, [job]
    jobs = []
    for name in platform.settings.fx_sources:
        with summary.going_on():
            jobs.append(plan_configured(platform.settings, name, "BRP_FX_SOURCES"))
    return platform, jobs


if __name__ == "__main__":
    with exiting():
        command.run(fx_writeback, connect, sources=parse_loads(command.parser_for(fx_writeback)) or None)
