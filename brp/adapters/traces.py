"""Finds the trace that a run belongs to."""

import os
import re
from secrets import token_hex
from uuid import UUID

from opentelemetry import propagate, trace

from brp.adapters.process import env_name
from brp.adapters.telemetry import MODULE_ID, Trace

_OTHER_MODULES = {"quality_monitor": "MOD-038", "categorise": "MOD-041", "retrain": "MOD-041"}


def find_trace(flow: str, run_id: UUID | None = None, given: str | None = None, traceparent: object = None) -> Trace:
    """Continue the trace that is `given`, or that a traceparent or the current span names. Otherwise start one."""
    parents = [traceparent, os.environ.get("TRACEPARENT")]
    spans = [trace.get_current_span(propagate.extract({"traceparent": str(parent)})) for parent in parents if parent]
    contexts = (span.get_span_context() for span in [*spans, trace.get_current_span()])
    ids = [
        (given or "").lower().replace("-", ""),
        *(trace.format_trace_id(each.trace_id) for each in contexts if each.is_valid),
    ]
    upstream = next((id_ for id_ in ids if re.fullmatch("[0-9a-f]{32}", id_)), None)
    trace_id = upstream or (run_id.hex if run_id else token_hex(16))
    module_id = _OTHER_MODULES.get(flow, MODULE_ID)
    return Trace(
        trace_id=trace_id,
        correlation_id=str(run_id or trace_id),
        flow=flow,
        module_id=module_id,
        env=env_name(),
        is_inherited=bool(upstream),
    )
