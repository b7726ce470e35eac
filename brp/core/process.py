"""Knows this process's home, account and environment, and ends it with the right exit status."""

import os
import pwd
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BufferedWriter, FileIO, TextIOWrapper
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from platformdirs import user_data_path

from brp.core.errors import Code, PlatformError, named
from brp.core.secrets import masked, shown_traceback
from brp.core.text import without_controls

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
    given = os.environ.get("BRP_HOME", "").strip()
    return Path(given).expanduser().absolute() if given else user_data_path(_NAME)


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
    for name, value in _read_dotenv(Path(".env")).items():
        os.environ.setdefault(name, value)
    set_defaults(NO_TELEMETRY | _MEMORY)
    if env_name() == "local":
        set_defaults({"AWS_EC2_METADATA_DISABLED": "true"})


def _read_dotenv(path: Path) -> dict[str, str]:
    """Read a file of settings. A line that is not one is refused, since its setting would silently take its default."""
    # A virtual environment may have the same name. Unlike Path's test, this one passes over a folder closed to us.
    if not os.path.exists(path) or path.is_dir():  # noqa: PTH110
        return {}
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = list(parse_stream(file))
    for line in lines:
        text = line.original.string
        if line.error or (line.key and line.value is None) or "\0" in text:
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            remedy = "Write it as NAME=value, close any quotation mark, and save the file as UTF-8."
            raise PlatformError(Code.SETTING_INVALID, f"line {number} of {path.absolute()} is not a setting", remedy)
    return {line.key: line.value or "" for line in lines if line.key}


def set_defaults(defaults: Mapping[str, str]) -> None:
    """Set each variable that is unset or empty."""
    for name, value in defaults.items():
        if not os.environ.get(name):
            os.environ[name] = value


def aws_region() -> str | None:
    """Give the region that AWS's own variables name, for a library that does not read them itself."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def this_account() -> str:
    return account(os.getuid())


def account(uid: int) -> str:
    """Name one of the operating system's accounts."""
    try:
        return f"os:{pwd.getpwuid(uid).pw_name}"
    except KeyError:
        return f"os:{uid}"


class _TolerantFile(FileIO):
    """This file writes to a descriptor, and discards the output once a reader such as `head` has gone."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except ConnectionError:
            # Whatever else writes to this descriptor, child processes included, is then safe too.
            with FileIO(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            return super().write(data)


def outlast_readers() -> None:
    """Make a closed pipe harmless for the rest of the process. A stream that the caller has replaced is left alone."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _tolerant(sys.__stdout__)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _tolerant(sys.__stderr__)


def _tolerant(stream: TextIOWrapper | None) -> TextIOWrapper:
    if stream is None:  # It was closed before the process started.
        return TextIOWrapper(FileIO(os.devnull, "w"), encoding="utf-8", errors="backslashreplace")
    with suppress(ConnectionError):
        stream.flush()
    return TextIOWrapper(
        BufferedWriter(_TolerantFile(stream.fileno(), "w", closefd=False)),
        encoding=stream.encoding,
        errors="backslashreplace",  # A provider's text must not stop a run in any locale.
        line_buffering=stream.line_buffering or stream.write_through,
    )


@contextmanager
def exiting() -> Iterator[None]:
    """Turn a failure into its printed code, cause and remedy, and an exit status.

    The traceback is printed only if BRP_DEBUG is set. A closed output pipe is not a failure.
    """
    outlast_readers()
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except Exception as error:
        if os.environ.get("BRP_DEBUG"):
            print(shown_traceback(error), file=sys.stderr)
        failure = named(error)
        print(without_controls(masked(str(failure))), file=sys.stderr)
        raise SystemExit(2 if failure.code is Code.USAGE else 1) from None
