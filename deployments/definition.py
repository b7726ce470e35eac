"""What it takes to declare a deployment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Schedule
from prefect.types.entrypoint import EntrypointType

from deployments.forms import form_of
from tasks.prefect_events import run_tag

_RUNS_AT_ONCE = 2
"""Runs can safely overlap. Allowing two lets a change start a run while a scheduled one is still going."""


def deployment_name(env: str, subject: str) -> str:
    """Name a deployment for its environment, and for its flow or else for what sets it apart from the flow's others."""
    return f"{env}-{subject}"


def worker_command(env: str, work_pool: str) -> str:
    return f"BRP_ENV={env} brp worker" + (f" --work-pool {work_pool}" if work_pool != f"brp-{env}" else "")


@dataclass(frozen=True)
class Definition:
    flow: Flow[..., None]
    schedule: Schedule | None
    """A continuous flow has none. `brp up` or `brp worker` keeps it running."""
    when: str
    """This describes the schedule in words."""
    lacks: str | None = None
    """If set, this says why the flow does not run by itself. It is then not registered, unless it `is_needed`."""
    is_needed: bool = False
    """If true, a change or an alert may start it at any time."""
    variant: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    copies: int = 1
    """This many runs of a continuous flow are kept going."""
    sources: Sequence[str] = ()
    """Its form offers these sources."""

    @property
    def is_continuous(self) -> bool:
        return self.flow.timeout_seconds is None

    @property
    def is_registered(self) -> bool:
        return self.is_needed or not self.lacks

    @property
    def title(self) -> str:
        return f"{self.flow.name} {self.variant}" if self.variant else self.flow.name

    @property
    def status(self) -> str:
        if not self.lacks:
            return self.when
        return f"{'only on demand' if self.is_needed else 'off'}: {self.lacks}"

    def name(self, env: str) -> str:
        return deployment_name(env, self.variant or self.flow.name)

    def deployment(self, env: str, work_pool: str | None = None) -> RunnerDeployment:
        summary = (self.flow.description or "").partition("\n")[0]
        limit = ConcurrencyLimitConfig.model_validate({"limit": _RUNS_AT_ONCE, "collision_strategy": "ENQUEUE"})
        deployment = RunnerDeployment.from_flow(
            self.flow,
            name=self.name(env),
            work_pool_name=work_pool,
            # A worker would start each run in an empty folder, where `.env` and relative paths mean nothing.
            job_variables={"env": {"BRP_ENV": env}, "working_dir": "."} if work_pool else None,
            description=f"{summary}\n\n**Runs:** {self.status}.",
            schedules=[self.schedule] if self.schedule and not self.lacks else [],
            paused=False,
            parameters=self.parameters,
            enforce_parameter_schema=False,  # The flow checks its parameters, and says what is wrong in plain words.
            tags=[run_tag(env)],
            # A limit is a lease, which a server forgets when it restarts. That would end a continuous run.
            concurrency_limit=None if self.is_continuous else limit,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment._parameter_openapi_schema = form_of(self.flow, self.sources)  # Private API: there is no option.
        return deployment
