"""The Prefect events that automations wait for. They only hasten: schedules do the same work later."""

from prefect.events import emit_event
from prefect.settings import get_current_settings

from blocks.telemetry import current_trace_id

DATA_CHANGED = "brp.dataset.changed"
ALERT_RAISED = "brp.alert.raised"


def resource(env: str, name: str) -> dict[str, str]:
    return {"prefect.resource.id": f"brp.{env}.{name}"}


def run_tag(env: str) -> str:
    """Marks the runs whose failures are this environment's."""
    return f"brp:{env}"


def has_server() -> bool:
    """Whether there is a Prefect server that outlives this process."""
    return bool(get_current_settings().api.url)


def signal(event: str, env: str, name: str) -> None:
    if has_server():
        emit_event(event, resource(env, name), payload={"trace_id": current_trace_id()})
