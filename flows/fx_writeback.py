"""The main job: load FX rates, write the current ones to payments.fx_rates, and announce the change.

Every flow that loads or writes back does so through `load` and `deliver` here.
"""

from prefect import flow

from brp.bootstrap import Platform
from brp.changes.loading import Attempt
from brp.delivery.fx_rates import FX_RATES
from brp.delivery.mirror import R
from brp.delivery.write_back import Route, WriteBack
from brp.sources.request import LoadRequest
from flows.runtime import command, loads, outcomes, this_run
from flows.runtime.summary import Summary, summarised
from tasks.delivery import emit, find_dates, read_served, upsert, validate_served
from tasks.loading import fetch, normalise, store, validate


@this_run.on_guarded_server
@flow(name="fx_writeback", flow_run_name=this_run.run_name, timeout_seconds=15 * 60, persist_result=False)
def fx_writeback(sources: list[LoadRequest] | None = None, trace_id: str | None = None) -> None:
    """Load FX rates, write the current ones to payments.fx_rates, and emit market_rates_updated.

    Args:
        sources: What to load. With none, the sources in BRP_FX_SOURCES.
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        platform, jobs = loads.plan_fx(connect(), summary, sources)
        for attempt in loads.attempts(platform, summary, jobs):
            load(attempt)
            loads.wake_write_backs_of(summary, attempt, but=FX_RATES.dataset)
        rates, written = deliver(platform.route(FX_RATES), summary)
        outcomes.require_fresh_fx(platform, summary, rates, written)


def load(attempt: Attempt) -> None:
    """Take rates from a source to the warehouse. The attempt keeps any failure, so that other loads go on."""
    loader, job = attempt.loader, attempt.job
    with attempt:
        document = fetch(loader, job)
        attempt.publication = normalise(loader, document)
        validated = validate(loader, attempt.publication)
        attempt.load = store(loader, job, validated)  # A rate that looks wrong is held here.


def deliver(route: Route[R], summary: Summary) -> tuple[list[R], WriteBack]:
    """Take rates from the warehouse to a consumer's table, and give the rates and what was written."""
    written = None
    try:
        dates = find_dates(route) if route.mirror.dated_by else None
        rows = read_served(route, dates)
        validate_served(route, rows)
        written = upsert(route, rows, dates)
        outcomes.written_back(summary, route, written)
    finally:
        with summary.going_on():  # Events that earlier runs left go out whatever happens.
            outcomes.emitted(summary, route, emit(route, written))
    return rows, written


def connect() -> Platform:
    return this_run.connect("alert_topic_arn", mirror=FX_RATES)


if __name__ == "__main__":
    command.main_with_loads(fx_writeback, connect)
