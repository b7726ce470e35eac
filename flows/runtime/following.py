"""Has a write-back follow a load at once, in the same process, since starting another takes ten times as long."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import Flow

from brp.bootstrap import Platform
from brp.core.errors import named
from brp.delivery.declared import MIRRORS
from flows.fx_writeback import fx_writeback
from flows.property_writeback import property_writeback
from flows.runtime import this_run
from flows.runtime.summary import Summary
from flows.swap_writeback import swap_writeback
from tasks import prefect_events, signals

WRITE_BACKS: dict[str, Flow[..., None]] = {
    flow.name: flow for flow in (fx_writeback, swap_writeback, property_writeback)
}


def without_loading(flow: str, trace_id: str | None) -> dict[str, Any]:
    """Give the parameters with which a write-back's flow only writes back."""
    return {"trace_id": trace_id} | ({"sources": []} if flow == fx_writeback.name else {})


def by_flow(datasets: Collection[str], platform: Platform) -> dict[str, list[str]]:
    """Group datasets by the flow that writes them back, with FX first. Those with nowhere to go are left out."""
    groups: dict[str, list[str]] = {}
    for dataset, flow in signals.write_back_flows(platform.settings.swap_grid).items():
        if dataset in datasets and (flow == fx_writeback.name or not platform.why_no_target(MIRRORS[flow])):
            groups.setdefault(flow, []).append(dataset)
    return groups


@contextmanager
def write_backs_following(platform: Platform, summary: Summary) -> Iterator[Callable[[Collection[str]], None]]:
    """Yield a function to call with the datasets that each load changes, and see to their write-backs.

    A deployment's run makes them itself after the block, as subflows. Any other run only loads, and tells its server.
    """
    if not this_run.is_deployed():
        yield prefect_events.wake_write_backs
        return
    changed: set[str] = set()

    def note(datasets: Collection[str]) -> None:
        changed.update(datasets)
        prefect_events.emit(signals.DATA_LOADED, datasets)  # Should this run die, an automation takes over.

    yield note
    for flow, datasets in by_flow(changed, platform).items():
        try:
            WRITE_BACKS[flow](**without_loading(flow, platform.trace_id))
        except Exception as error:  # The load stands, and the subflow's own failure raises the alert.
            summary.add(f"The {flow} that followed failed: {named(error).code.name}")
        prefect_events.emit(signals.WRITE_BACK_ENDED, datasets)
