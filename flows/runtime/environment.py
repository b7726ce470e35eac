"""Points Prefect at the right home and server. This must come before Prefect is imported, which reads them once."""

import os
from contextlib import suppress
from pathlib import Path

from brp.adapters import process
from flows.runtime.server import login

_DEFAULTS = {
    # A run prints its own summary. Prefect's logs still reach its UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    # Prefect's own temporary server has no password. A flow starts one that has: see `flows.runtime.server`.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
}


def prepare_for_prefect() -> None:
    """Fill in Prefect's settings, and use the server of `brp up` if it is running."""
    process.prepare()
    process.set_defaults(_DEFAULTS)
    if process.env_name() == "local":
        # Its own Prefect home, so that a profile logged in to Prefect Cloud is not used by accident.
        process.set_defaults({"PREFECT_HOME": str(process.home() / "prefect")})
    use_login(login.choose(process.home(), login_in_use()))
    if "PREFECT_HOME" in os.environ:
        with suppress(OSError):  # Prefect warns if it is missing. The first real use of the folder names any fault.
            process.make_folder(Path(os.environ["PREFECT_HOME"]).expanduser())


def login_in_use() -> login.Login:
    return login.Login(os.environ.get("PREFECT_API_URL"), os.environ.get("PREFECT_API_AUTH_STRING"))


def use_login(chosen: login.Login) -> None:
    """Point Prefect, once it is imported, at a server. Child processes inherit the login."""
    login.keep_from_proxies(chosen)
    for name, value in (("PREFECT_API_URL", chosen.url), ("PREFECT_API_AUTH_STRING", chosen.password)):
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def may_have_server() -> bool:
    """Say whether there could be a server, without importing Prefect. Outside `local` its profile may name one."""
    return bool(os.environ.get("PREFECT_API_URL")) or process.env_name() != "local"
