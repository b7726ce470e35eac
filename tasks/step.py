"""What every task has in common."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, cast

import tenacity
from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext

from blocks.masking import masking_errors
from domain.errors import TransientError

P = ParamSpec("P")
R = TypeVar("R")

BACKOFF_SECONDS = [1.0, 2.0]
observer: ContextVar[Callable[[str], None]] = ContextVar("observer", default=lambda name: None)
"""Hears the name of each step as it starts."""


class Step(Task[P, R]):
    """A task that outside a flow is a plain call with the same retries, so that `brp ingest` needs no server."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        observer.get()(self.name)
        if FlowRunContext.get():
            return super().__call__(*args, **kwargs)
        return retried(self.fn, *args, **kwargs)


def retried(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """A plain call with a task's retries."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TransientError),
        stop=tenacity.stop_after_attempt(len(BACKOFF_SECONDS) + 1),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, BACKOFF_SECONDS)),
        reraise=True,
    )
    return retrying(function, *args, **kwargs)


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Three attempts, with backoff, at a transient error; one at any other."""
    task = Step(
        masking_errors()(function),  # Prefect stores a failed task's error.
        retries=len(BACKOFF_SECONDS),
        retry_delay_seconds=BACKOFF_SECONDS,
        retry_condition_fn=_is_transient,
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    return cast(Callable[P, R], task)


def _is_transient(task: object, task_run: object, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)
