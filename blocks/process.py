"""What must be in the environment before Prefect, Great Expectations or a driver is imported."""

import os
from contextlib import suppress
from pathlib import Path

from dotenv import load_dotenv
from platformdirs import user_data_path

from blocks.server import login

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}
_PREFECT = {
    # A run prints its own summary. Prefect's logs still reach its UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    # Prefect's own temporary server has no password. A flow starts one that has: see `blocks.server`.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
}
_MEMORY = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
"""Arrow's own allocator keeps what it frees, so a tick consumer would grow with every batch."""


def home() -> Path:
    named = os.environ.get("BRP_HOME", "").strip()
    return Path(named).expanduser().absolute() if named else user_data_path("bank-risk-platform")


def make_folder(folder: Path) -> None:
    """Make a folder and its parents. If that makes BRP_HOME, it is private; an existing one keeps its mode."""
    if folder.resolve().is_relative_to(home().resolve()):
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)


def env_name() -> str:
    return os.environ.get("BRP_ENV", "").strip().lower() or "local"


def prepare() -> None:
    """Read `.env` in the working folder, then fill in safe defaults. Whatever is already set wins."""
    load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
    defaults = NO_TELEMETRY | _PREFECT | _MEMORY
    if env_name() == "local":
        # Its own Prefect home, so that a profile logged in to Prefect Cloud is not used by accident.
        defaults |= {"PREFECT_HOME": str(home() / "prefect"), "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in defaults.items():
        if not os.environ.get(name):
            os.environ[name] = value


def prepare_for_prefect() -> None:
    """Prefect reads its settings as it is imported, and warns unless its home's parent exists."""
    prepare()
    configured = login.Login(os.environ.get("PREFECT_API_URL"), os.environ.get("PREFECT_API_AUTH_STRING"))
    use_login(login.choose(home(), configured))
    if "PREFECT_HOME" in os.environ:
        with suppress(OSError):  # The first use of the folder names the fault.
            make_folder(Path(os.environ["PREFECT_HOME"]).expanduser())


def use_login(chosen: login.Login) -> None:
    """Point Prefect, once it is imported, at a server. Child processes inherit the login."""
    login.keep_from_proxies(chosen)
    for name, value in (("PREFECT_API_URL", chosen.url), ("PREFECT_API_AUTH_STRING", chosen.password)):
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def may_have_server() -> bool:
    """Cheaply, without importing Prefect, whose profile may name a server outside `local`."""
    return bool(os.environ.get("PREFECT_API_URL")) or env_name() != "local"
