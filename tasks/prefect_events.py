"""The Prefect events that automations wait for. They only hasten: schedules do the same work later."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from prefect.events import emit_event
from prefect.settings import get_current_settings

from brp.core import process
from brp.core.errors import Code, PlatformError
from brp.core.telemetry import current_trace_id
from brp.core.validation import require_loopback
from brp.sources import http
from tasks import signals


def wake_write_backs(datasets: Iterable[str]) -> None:
    """Have the write-back of each dataset that has changed started, by `brp up` or by an automation."""
    emit(signals.DATA_CHANGED, datasets)


def wake_alert_sender() -> None:
    emit(signals.ALERT_RAISED, [signals.ALERTS])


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


def emit(event: str, subjects: Iterable[str], labels: Mapping[str, str] | None = None) -> None:
    """Emit an event about each subject, unless there is no server or `local` may not use it."""
    with suppress(PlatformError):
        require_safe_address()
        for subject in subjects if has_server() else ():
            resource = {**signals.resource(process.env_name(), subject), **(labels or {})}
            emit_event(event, resource, payload={"trace_id": current_trace_id()})
