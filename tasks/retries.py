"""The options that every task shares."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypedDict, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE, CachePolicy
from prefect.client.schemas.objects import State

from brp.core.errors import PAUSES_SECONDS, TransientError

P = ParamSpec("P")
R = TypeVar("R")


class _Options(TypedDict):
    retries: int
    retry_delay_seconds: list[float]
    retry_condition_fn: Callable[..., bool]
    cache_policy: CachePolicy
    persist_result: bool


def _is_transient(task: object, task_run: object, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


RETRIED = _Options(
    retries=len(PAUSES_SECONDS),
    retry_delay_seconds=PAUSES_SECONDS,
    retry_condition_fn=_is_transient,
    cache_policy=NO_CACHE,
    persist_result=False,
)
"""A task has three attempts at a transient error, and one at any other. Its result is neither cached nor stored."""


def quietly(task: Task[P, R]) -> Callable[P, R]:
    """Call a task's bare function, and hand it to Prefect to retry only after a transient error.

    This is for continuous flows, which would otherwise leave twenty thousand task runs a day.
    """

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return task.fn(*args, **kwargs)
        except TransientError:
            return cast(Callable[P, R], task)(*args, **kwargs)

    return call
