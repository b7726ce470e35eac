"""Points Prefect at the right home, server and password. It also keeps the login that `brp up` publishes.

It imports no Prefect, which reads its settings only once.
"""

import fcntl
import os
import re
import secrets
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from brp.core import process

_DEFAULTS = {
    # A run prints its own summary. Prefect's logs still reach its UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    # Prefect's own temporary server has no password. A flow starts one that has: see `flows.runtime.server`.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
}

HOST = "127.0.0.1"
_GENERATED = re.compile(r"brp-([0-9]+):.+")
"""A generated password names its server's port, so that it can be kept from any other server."""


def prepare_for_prefect() -> None:
    """Fill in Prefect's settings, and use the server of `brp up` if it is running."""
    process.prepare()
    process.set_defaults(_DEFAULTS)
    if process.env_name() == "local":
        # Its own Prefect home, so that a profile logged in to Prefect Cloud is not used by accident.
        process.set_defaults({"PREFECT_HOME": str(process.home() / "prefect")})
    use_login(choose_login(process.home(), login_in_use()))
    if "PREFECT_HOME" in os.environ:
        with suppress(OSError):  # Prefect warns if it is missing. The first real use of the folder names any fault.
            process.make_folder(Path(os.environ["PREFECT_HOME"]).expanduser())


@dataclass(frozen=True)
class Login:
    """The address of a Prefect API, and the basic auth string that goes with it."""

    url: str | None
    password: str | None = field(repr=False)

    @property
    def is_generated(self) -> bool:
        """Say whether this is the login of a server that the platform started."""
        return bool(_GENERATED.fullmatch(self.password or ""))


def login_in_use() -> Login:
    return Login(os.environ.get("PREFECT_API_URL"), os.environ.get("PREFECT_API_AUTH_STRING"))


def use_login(chosen: Login) -> None:
    """Point Prefect, once it is imported, at a server. Child processes inherit the login."""
    keep_from_proxies(chosen)
    for name, value in (("PREFECT_API_URL", chosen.url), ("PREFECT_API_AUTH_STRING", chosen.password)):
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def may_have_server() -> bool:
    """Say whether there could be a server, without importing Prefect. Outside `local` its profile may name one."""
    return bool(os.environ.get("PREFECT_API_URL")) or process.env_name() != "local"


def api_url(port: int) -> str:
    return f"http://{HOST}:{port}/api"


def new_login(port: int) -> Login:
    """Generate a password for one start of one server, so that a password is worthless once its server has stopped."""
    return Login(api_url(port), f"brp-{port}:{secrets.token_urlsafe(32)}")


def address_file(home: Path) -> Path:
    return home / "server"


def password_file(home: Path) -> Path:
    return home / "server.password"


def lock_file(home: Path) -> Path:
    """Name the file that `brp up` keeps locked. The other two outlive a `brp up` that is killed; a lock does not."""
    return home / "server.lock"


def publish_login(home: Path, login: Login) -> None:
    """Tell the other commands of this home where the server is, and how to log in."""
    _write_privately(password_file(home), f"{login.password}\n")
    _write_privately(address_file(home), str(login.url))


def withdraw_login(home: Path) -> None:
    address_file(home).unlink(missing_ok=True)
    password_file(home).unlink(missing_ok=True)


def choose_login(home: Path, configured: Login) -> Login:
    """Choose the login of a running `brp up`, unless another server is configured.

    Another server is never given a generated password, such as one that this process has inherited.
    """
    address = (configured.url or "").rstrip("/").replace("//localhost:", f"//{HOST}:")
    running = _running_server(home)
    if running and address in ("", running.url):
        return Login(running.url, running.password or configured.password)
    if generated := _GENERATED.fullmatch(configured.password or ""):
        is_its_server = address == api_url(int(generated[1]))
        return Login(address, configured.password) if is_its_server else Login(configured.url, None)
    return configured


def keep_from_proxies(login: Login) -> None:
    """Exempt the platform's own server from HTTP_PROXY and the like, since a proxy would be sent the password."""
    has_proxy = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy", "ws_proxy") for name in os.environ)
    if has_proxy and login.is_generated:
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if exempt != "*" and HOST not in exempt.split(","):
            os.environ |= dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},{HOST}".lstrip(","))


def _running_server(home: Path) -> Login | None:
    if _is_locked(lock_file(home)) and (url := _read(address_file(home))):
        return Login(url, _read(password_file(home)))
    return None


def _is_locked(path: Path) -> bool:
    """Try for a shared lock, so that two commands that look at once do not take each other for `brp up`."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _read(path: Path) -> str | None:
    try:
        return path.read_text().strip()
    except OSError:
        return None


def _write_privately(path: Path, text: str) -> None:
    """Write a file for its owner alone or, if the folder is one that a group may write to, for that group too."""
    folder = path.parent.stat()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")  # Its mode is 0600 from the start.
    with os.fdopen(descriptor, "w") as file:
        if folder.st_mode & stat.S_IWGRP and os.fstat(descriptor).st_gid == folder.st_gid:
            os.fchmod(descriptor, 0o640)
        file.write(text)
    Path(draft).replace(path)
