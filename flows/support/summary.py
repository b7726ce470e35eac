"""What a run tells the person who started it, and leaves in Prefect for whoever looks later."""

import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.context import FlowRunContext

from domain.errors import PlatformError, named
from domain.rows import printable


@dataclass
class Summary:
    lines: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """Headings, then rows."""
    failures: list[PlatformError] = field(default_factory=list)

    def add(self, *lines: str) -> None:
        for line in map(printable, lines):
            self.lines.append(line)
            print(line, flush=True)
            if FlowRunContext.get():
                get_run_logger().info("%s", line)

    def show(self, table: list[list[str]]) -> None:
        self.table = [[printable(cell) for cell in row] for row in table]
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        print(
            "",
            *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table),
            "",
            sep="\n",
            flush=True,
        )

    def fail(self, error: Exception, line: str | None = None) -> PlatformError:
        """Note a failure that the run outlives."""
        if os.environ.get("BRP_DEBUG"):
            traceback.print_exception(error)
        if FlowRunContext.get() and not isinstance(error, PlatformError):
            get_run_logger().error("Unexpected failure", exc_info=error)
        self.failures.append(named(error))
        if line:
            self.add(f"{line}: {self.failures[-1].code.name}")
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
def summarised() -> Iterator[Summary]:
    """Leaves the summary as an artifact however the block ends, then raises its failures as one."""
    summary = Summary()
    with summary.going_on():
        yield summary
    if (run := FlowRunContext.get()) and run.flow:
        key = re.sub("[^a-z0-9]+", "-", run.flow.name)
        create_markdown_artifact(summary.markdown(), key=f"{key}-summary", description="What the run did")
    if summary.failures:
        first, *others = summary.failures
        first.others = others
        if run and run.flow_run and run.flow_run.deployment_id:  # No command is there to print it.
            print(first, file=sys.stderr, flush=True)
        raise first


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#!])", r"\\\1", text)
