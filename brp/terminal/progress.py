"""A progress bar, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


@contextmanager
def progress(steps: int | None = None) -> Iterator[Callable[[str], None]]:
    """Show a bar that disappears at the end, and yield a function to call with each step's name as it starts."""
    columns = SpinnerColumn(), TextColumn("{task.description:<14}"), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    is_quiet = not sys.stderr.isatty()
    with Progress(
        *columns, console=console, transient=True, disable=is_quiet, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("running", total=steps, completed=-1)
        yield lambda name: bar.update(task, description=name, advance=1)
