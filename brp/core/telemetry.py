"""A run's trace id and, outside `local`, its JSON logs and CloudWatch metrics, each a line of standard output."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from secrets import token_hex
from uuid import UUID

from brp.core.errors import PlatformError
from brp.core.process import env_name
from brp.core.secrets import masked_value, safe_to_print
from brp.core.text import as_text

NAMESPACE = "Bank/RiskPlatform"
MODULE_ID = "MOD-085"
METRICS = {
    "flow_runs_total": "Count",
    "bkbm_ingestion_total": "Count",
    "bkbm_carry_forward_consecutive_days": "Count",
    "fx_rates_upserted_total": "Count",
    "market_rates_updated_emitted_total": "Count",
    "writeback_latency_seconds": "Seconds",
    "fx_rate_age_seconds": "Seconds",
    "data_freshness_minutes": "None",
    "kafka_lag_seconds": "Seconds",
    "data_completeness_pct": "Percent",
}
"""This gives the CloudWatch unit of each metric, by the metric's name."""

_OTHER_MODULES = {"quality_monitor": "MOD-038", "categorise": "MOD-041", "retrain": "MOD-041"}


@dataclass(frozen=True)
class Trace:
    trace_id: str
    correlation_id: str
    """This is the id of the Prefect flow run, or the trace id if there is no flow run."""
    flow: str
    module_id: str
    env: str
    is_inherited: bool = False
    """This is true if the trace began upstream, and not with this run."""


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current_trace_id() -> str:
    trace = _current.get()
    return trace.trace_id if trace else token_hex(16)


def is_structured() -> bool:
    """Say whether output is JSON: it is in a traced run outside `local`, unless it goes to a terminal."""
    trace = _current.get()
    return bool(trace and trace.env != "local" and not sys.stdout.isatty())


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    token, handler = _current.set(trace), _Warnings()
    logging.getLogger("brp").addHandler(handler)
    try:
        if not trace.is_inherited:
            log("trace_id_missing_from_upstream", "This run starts a trace.")
        yield
    finally:
        logging.getLogger("brp").removeHandler(handler)
        _current.reset(token)


def log(event_type: str, message: str, level: str = "INFO", jurisdiction: str | None = None, **fields: object) -> None:
    """Print one JSON log record, with its secrets masked. Do nothing unless the output is structured."""
    if (trace := _current.get()) and is_structured():
        record = {"timestamp": datetime.now(UTC), "level": level, "event_type": event_type, "message": message}
        record |= {**vars(trace), "jurisdiction": jurisdiction, "party_id": None, **fields}
        del record["is_inherited"]
        print(json.dumps(masked_value(record), default=as_text), flush=True)


def say(line: str, level: str = "INFO") -> None:
    """Print one line of a run's summary, as a log record if the output is structured."""
    if is_structured():
        log("run_progress", line.strip(), level)
    else:
        print(line, flush=True)


def log_failures(failures: Iterable[PlatformError]) -> None:
    for failure in failures:
        log("run_failed", str(failure), "ERROR", error_code=failure.code.name)


def metric(name: str, value: float, **dimensions: str) -> None:
    """Log a metric in CloudWatch's embedded metric format. It also counts towards the environment as a whole."""
    directive = {
        "Namespace": NAMESPACE,
        "Dimensions": [["env"], ["env", *dimensions]] if dimensions else [["env"]],
        "Metrics": [{"Name": name, "Unit": METRICS[name]}],
    }
    envelope = {"Timestamp": int(datetime.now(UTC).timestamp() * 1000), "CloudWatchMetrics": [directive]}
    log("metric", name, "INFO", None, **{"_aws": envelope, name: value, **dimensions})


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if is_structured():
            log("warning", record.getMessage(), record.levelname)
        else:
            print(safe_to_print(record.getMessage()), file=sys.stderr)


def find_trace(flow: str, run_id: UUID | None = None, given: str | None = None, traceparent: object = None) -> Trace:
    """Continue the trace that is `given`, or that a traceparent or the current span names. Otherwise start one."""
    from opentelemetry import propagate, trace  # A command that only reads never needs it.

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
