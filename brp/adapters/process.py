"""The home folder, and the variables to set before Prefect, Great Expectations or a driver is imported."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from dotenv import load_dotenv
from platformdirs import user_data_path

_NAME = "bank-risk-platform"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}
_MEMORY = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
"""Arrow must use the system's allocator. Its own keeps what it frees, so a tick consumer would keep growing."""


def home() -> Path:
    named = os.environ.get("BRP_HOME", "").strip()
    return Path(named).expanduser().absolute() if named else user_data_path(_NAME)


def make_folder(folder: Path) -> None:
    """Make a folder and its parents. BRP_HOME is made private if this creates it, and otherwise keeps its mode."""
    if folder.resolve().is_relative_to(home().resolve()):
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)


def env_name() -> str:
    return os.environ.get("BRP_ENV", "").strip().lower() or "local"


def command_prefix() -> str:
    """Give the variables that a command needs in another shell, to reach the same warehouse as this process."""
    variables = {"BRP_ENV": env_name()} if env_name() != "local" else {}
    variables |= {"BRP_HOME": str(home())} if home() != user_data_path(_NAME) else {}
    return "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())


def prepare() -> None:
    """Read `.env` in the working folder, then fill in safe defaults. Whatever is already set wins."""
    load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
    set_defaults(NO_TELEMETRY | _MEMORY)
    if env_name() == "local":
        set_defaults({"AWS_EC2_METADATA_DISABLED": "true"})


def set_defaults(defaults: Mapping[str, str]) -> None:
    """Set each variable that is unset or empty."""
    for name, value in defaults.items():
        if not os.environ.get(name):
            os.environ[name] = value


def aws_region() -> str | None:
    """Give the region that AWS's own variables name, for a library that does not read them itself."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
