"""A progress bar, on a terminal only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from tasks.step import observer


@contextmanager
def progress(steps: int | None = None) -> Iterator[None]:
    """Advances as each task starts, and leaves nothing behind."""
    columns = SpinnerColumn(), TextColumn("{task.description:<14}"), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    is_quiet = not sys.stderr.isatty()
    with Progress(
        *columns, console=console, transient=True, disable=is_quiet, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("starting", total=steps, completed=-1)
        token = observer.set(lambda name: bar.update(task, description=name.replace("_", " "), advance=1))
        try:
            yield
        finally:
            observer.reset(token)
