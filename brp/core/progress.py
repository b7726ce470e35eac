"""A progress bar, on a terminal only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn


@dataclass(frozen=True)
class Bar:
    shown: Progress
    task: TaskID

    def step(self, name: str, about: str = "") -> None:
        """Show that a step has started."""
        self.shown.update(self.task, description=f"{about} {name:<14}".lstrip(), advance=1)

    def lengthen(self, steps: int) -> None:
        self.shown.update(self.task, total=(self.shown.tasks[0].total or 0) + steps)


@contextmanager
def progress(steps: int | None = None) -> Iterator[Bar]:
    """Show a bar that disappears at the end."""
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description:<14}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True, soft_wrap=True)
    is_quiet = not sys.stderr.isatty()
    with Progress(
        *columns, console=console, transient=True, disable=is_quiet, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        yield Bar(bar, bar.add_task("running", total=steps, completed=-1))
