"""The Prefect events that automations wait for. They only hasten: schedules do the same work later."""

from prefect.events import emit_event

from blocks.process import has_server

DATA_CHANGED = "brp.dataset.changed"
ALERT_RAISED = "brp.alert.raised"


def resource(env: str, name: str) -> dict[str, str]:
    return {"prefect.resource.id": f"brp.{env}.{name}"}


def run_tag(env: str) -> str:
    """Marks the runs whose failures are this environment's."""
    return f"brp:{env}"


def signal(event: str, env: str, name: str) -> None:
    if has_server():
        emit_event(event, resource(env, name))
