"""Finds the trace that a run belongs to."""

import os
import re
from secrets import token_hex

from opentelemetry import propagate, trace
from prefect.context import FlowRunContext
from prefect.telemetry.run_telemetry import LABELS_TRACEPARENT_KEY

from blocks.process import env_name
from blocks.telemetry import MODULE_ID, Trace

_OTHER_MODULES = {"quality_monitor": "MOD-038", "categorise": "MOD-041", "retrain": "MOD-041"}


def find_trace(given: str | None) -> tuple[Trace, bool]:
    """And whether its id came from upstream. If not, it is the flow run's own."""
    context = FlowRunContext.get()
    run, flow = (context.flow_run, context.flow.name) if context and context.flow else (None, "brp")
    parents = [run.labels.get(LABELS_TRACEPARENT_KEY) if run else None, os.environ.get("TRACEPARENT")]
    spans = [trace.get_current_span(propagate.extract({"traceparent": str(parent)})) for parent in parents if parent]
    contexts = (span.get_span_context() for span in [*spans, trace.get_current_span()])
    ids = [
        (given or "").lower().replace("-", ""),
        *(trace.format_trace_id(each.trace_id) for each in contexts if each.is_valid),
    ]
    upstream = next((id_ for id_ in ids if re.fullmatch("[0-9a-f]{32}", id_)), None)
    trace_id = upstream or (run.id.hex if run else token_hex(16))
    found = Trace(trace_id, str(run.id) if run else trace_id, flow, _OTHER_MODULES.get(flow, MODULE_ID), env_name())
    return found, bool(upstream)
