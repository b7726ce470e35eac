"""How a continuous flow comes to an end."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def until_stopped(seconds: float | None) -> Iterator[Callable[[], bool]]:
    """Says whether to stop: after `seconds`, SIGTERM or Ctrl-C. A signal interrupts nothing, so a batch can finish."""
    asked, deadline = threading.Event(), time.monotonic() + (float("inf") if seconds is None else seconds)
    heard = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: asked.set()) for number in heard}
    try:
        yield lambda: asked.is_set() or time.monotonic() >= deadline
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def sleep_unless(is_stopping: Callable[[], bool], seconds: float) -> None:
    """Sleep, but wake soon after the flow is asked to stop."""
    until = time.monotonic() + seconds
    while not is_stopping() and time.monotonic() < until:
        time.sleep(0.1)
