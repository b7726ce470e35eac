"""The Prefect events that automations wait for. They only hasten: schedules do the same work later."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from prefect.events import emit_event
from prefect.settings import get_current_settings

from brp.adapters import http, process
from brp.adapters.loopback import require_loopback
from brp.adapters.telemetry import current_trace_id
from brp.domain.errors import Code, PlatformError

DATA_CHANGED = "brp.dataset.changed"
ALERT_RAISED = "brp.alert.raised"


def wake_write_backs(datasets: Iterable[str]) -> None:
    """Have an automation start the write-back of each dataset that has changed."""
    for dataset in datasets:
        _emit(DATA_CHANGED, dataset)


def wake_alert_sender() -> None:
    _emit(ALERT_RAISED, "alerts")


def resource(env: str, name: str) -> dict[str, str]:
    return {"prefect.resource.id": f"brp.{env}.{name}"}


def run_tag(env: str) -> str:
    """Give the tag that marks an environment's runs, so that its automations see only their failures."""
    return f"brp:{env}"


def has_server() -> bool:
    """Say whether Prefect has a server to talk to."""
    return bool(get_current_settings().api.url)


def require_safe_address() -> None:
    """Refuse, in `local`, a Prefect API that is not on this machine. Nothing is sent to it."""
    url = get_current_settings().api.url
    if url and process.env_name() == "local":
        try:
            require_loopback([urlsplit(url).hostname], f"the Prefect API at {http.redacted(url)}")
        except PlatformError as error:
            remedy = (
                "Unset PREFECT_API_URL. In Python, import `flows` before `prefect`, so that your profile is not used."
            )
            raise PlatformError(Code.ENV_UNSAFE, error.cause, f"{remedy} {Code.ENV_UNSAFE.value}") from error


def _emit(event: str, name: str) -> None:
    """Emit an event, unless there is no server or `local` may not use it."""
    with suppress(PlatformError):
        require_safe_address()
        if has_server():
            emit_event(event, resource(process.env_name(), name), payload={"trace_id": current_trace_id()})
