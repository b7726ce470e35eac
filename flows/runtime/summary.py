"""Keeps a run's log in Prefect to what a person needs: what was done, and why it failed."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.context import FlowRunContext

from brp.core import telemetry
from brp.core.errors import PlatformError, as_one, named
from brp.core.process import outlast_readers
from brp.core.secrets import mask_error, mask_log_record, safe_to_print, shown_traceback
from brp.sources.request import in_a_form_s_words
from flows.runtime.this_run import sender, trace_of_run
from tasks.prefect_events import require_safe_address

_ABOUT_OPTIONS = ("USAGE", "FILE_")


def _tidy_run_logs() -> None:
    """Keep a run's log in Prefect to what a person needs: what was done, and why it failed.

    Private API: the filters know two of Prefect's messages by their text. Its log level cannot replace them, since that
    would hide a task's retries too.
    """
    logging.getLogger("prefect.task_runs").addFilter(_is_news)
    for name in ("prefect.task_runs", "prefect.flow_runs"):
        logging.getLogger(name).addFilter(_without_traceback)
        logging.getLogger(name).addFilter(mask_log_record)


def _is_news(record: logging.LogRecord) -> bool:
    return record.msg != "Finished in state Completed()"


def _without_traceback(record: logging.LogRecord) -> bool:
    """A named failure gives its own cause and remedy. Prefect logs a flow's failure twice."""
    error = record.exc_info and record.exc_info[1]
    if not isinstance(error, PlatformError):
        return True
    is_repeat = str(record.msg).startswith("Engine execution exited")
    record.msg, record.args, record.exc_info = "%s", (str(error),), None
    return not is_repeat


_tidy_run_logs()


@dataclass
class Summary:
    lines: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """Headings, then rows."""
    failures: list[PlatformError] = field(default_factory=list)

    def add(self, *lines: str) -> None:
        for line in map(safe_to_print, lines):
            self.lines.append(line)
            telemetry.say(line)
            _tell_prefect(line)

    def warn(self, *lines: str) -> None:
        """Add lines that need a person, although the run has not failed."""
        for line in map(safe_to_print, lines):
            self.lines.append(line)
            telemetry.say(line, "WARNING")
            if FlowRunContext.get():
                get_run_logger().warning("%s", line)

    def show(self, table: list[list[str]]) -> None:
        self.table = [[safe_to_print(cell) for cell in row] for row in table]
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        text = "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table)
        if not telemetry.is_structured():
            print(f"\n{text}\n", flush=True)
        _tell_prefect(text)

    def fail(self, error: Exception) -> PlatformError:
        """Note a failure that the run outlives."""
        if os.environ.get("BRP_DEBUG"):
            print(shown_traceback(error), file=sys.stderr)
        if FlowRunContext.get() and not isinstance(error, PlatformError):
            get_run_logger().error("Unexpected failure", exc_info=error)
        self.failures.append(named(error))
        mask_error(self.failures[-1])
        return self.failures[-1]

    @contextmanager
    def going_on(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fail(error)

    def markdown(self) -> str:
        bullets = [("  - " if line.startswith(" ") else "- ") + _escaped(line.strip()) for line in self.lines]
        bullets += [f"- **Failed:** {_escaped(str(failure))}" for failure in self.failures]
        rows = [f"| {' | '.join(map(_escaped, row))} |" for row in self.table]
        return "\n".join([*bullets, "", *rows[:1], "|---" * len(self.table[0]) + "|" if rows else "", *rows[1:]])


@contextmanager
def summarised(trace_id: str | None = None) -> Iterator[Summary]:
    """Frame a flow's work. However it ends, leave its summary as an artifact, and then raise its failures as one."""
    outlast_readers()
    require_safe_address()  # A worker runs a flow's function without calling the flow object.
    summary, trace = Summary(), trace_of_run(trace_id)
    with telemetry.tracing(trace):
        with summary.going_on():
            yield summary
        for failure in summary.failures:
            if sender() and failure.code.name.startswith(_ABOUT_OPTIONS):
                failure.cause, failure.remedy = map(in_a_form_s_words, (failure.cause, failure.remedy))
            mask_error(failure)  # A flow may have added it, or added to its cause.
        telemetry.log_failures(summary.failures)
        telemetry.metric("flow_runs_total", 1, outcome="failed" if summary.failures else "completed")
        is_logged = telemetry.is_structured()
    if (run := FlowRunContext.get()) and run.flow:
        key = re.sub("[^a-z0-9]+", "-", run.flow.name)
        description = f"What the run did (trace {trace.trace_id})"
        create_markdown_artifact(summary.markdown(), key=f"{key}-summary", description=description)
    if summary.failures:
        first = as_one(summary.failures)
        if run and run.flow_run and run.flow_run.deployment_id and not is_logged:  # No command is there to print it.
            print(first, file=sys.stderr, flush=True)
        raise first


def _tell_prefect(text: str) -> None:
    if FlowRunContext.get():
        get_run_logger().info("%s", text)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#!])", r"\\\1", text)
