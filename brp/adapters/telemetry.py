"""A run's trace id and, outside `local`, its JSON logs and CloudWatch metrics, each a line of standard output."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from secrets import token_hex

from brp.adapters.masking import masked_value, shown
from brp.domain.errors import PlatformError
from brp.domain.rows import as_text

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
}
"""This gives the CloudWatch unit of each metric, by the metric's name."""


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
            print(shown(record.getMessage()), file=sys.stderr)
