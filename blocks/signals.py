"""The Prefect events that automations wait for. They only hasten: schedules do the same work later."""

from contextlib import suppress

from prefect.events import emit_event
from prefect.settings import get_current_settings

from blocks.server.connection import require_safe_address
from blocks.telemetry import current_trace_id
from domain.errors import PlatformError

DATA_CHANGED = "brp.dataset.changed"
ALERT_RAISED = "brp.alert.raised"


def resource(env: str, name: str) -> dict[str, str]:
    return {"prefect.resource.id": f"brp.{env}.{name}"}


def run_tag(env: str) -> str:
    """Marks the runs whose failures are this environment's."""
    return f"brp:{env}"


def has_server() -> bool:
    """Say whether Prefect has a server to talk to."""
    return bool(get_current_settings().api.url)


def signal(event: str, env: str, name: str) -> None:
    """Emit an event, unless there is no server or `local` may not use it."""
    with suppress(PlatformError):
        require_safe_address()
        if has_server():
            emit_event(event, resource(env, name), payload={"trace_id": current_trace_id()})
