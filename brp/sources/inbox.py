"""The folder where people drop files: inbox/SOURCE/FILE, or inbox/table/DATASET/PROVIDER/FILE."""

import os
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from secrets import token_hex

from brp.core.errors import Code, PlatformError
from brp.core.process import account

SETTLE_SECONDS = 3.0
"""A file must be unchanged for this many seconds before it is read, since it may still be arriving."""
_DONE = {"loaded", "failed"}
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp")


@dataclass(frozen=True)
class Dropped:
    path: Path
    folders: tuple[str, ...]
    """These are the names of the folders between the inbox and the file."""
    changed_ns: int


def waiting(inbox: Path, settle_seconds: float | None = None) -> list[Dropped]:
    """List the files that are ready to load, in the order in which they arrived."""
    found = []
    for folder, subfolders, names in os.walk(inbox):
        subfolders[:] = [name for name in subfolders if name not in _DONE and not name.startswith(".")]
        for name in names:
            path = Path(folder, name)
            if is_finished(name) and (changed := _changed_ns(path)):
                found.append(Dropped(path, path.parent.relative_to(inbox).parts, changed))
    least = SETTLE_SECONDS if settle_seconds is None else settle_seconds
    settled = [file for file in found if time.time() - file.changed_ns / 10**9 >= least]
    return sorted(settled, key=lambda file: (file.changed_ns, file.path))


def is_finished(name: str) -> bool:
    """Say whether a file's name is one that is meant to be loaded, and not that of a hidden or half-copied file."""
    return not name.startswith((".", "~$")) and not name.lower().endswith(_UNFINISHED)


def owner(file: Dropped) -> str:
    """Name whoever dropped a file: the account that owns it."""
    try:
        return account(file.path.stat().st_uid)
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{file.path}: {error.strerror}") from error


def set_aside(file: Dropped, failure: PlatformError | None, now: datetime) -> None:
    """Move a file into `loaded`, or into `failed` with the reason beside it.

    A file that has been replaced since it was listed stays for the next run.
    """
    if _changed_ns(file.path) != file.changed_ns:
        return
    folder = file.path.parent / ("failed" if failure else "loaded")
    target = folder / file.path.name
    if target.exists():
        target = target.with_stem(f"{target.stem[:100]}.{now:%Y%m%dT%H%M%SZ}-{token_hex(2)}")
    try:
        folder.mkdir(exist_ok=True)
        if failure:
            target.with_name(f"{target.name}.reason.txt").write_text(f"{failure}\n", "utf-8")
        file.path.rename(target)
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{file.path} cannot be moved aside ({error.strerror})") from error


def _changed_ns(path: Path) -> int | None:
    """Give the time at which a file's inode last changed, or None if there is no such file.

    The modification time would not do, because a copy can carry it over from the original.
    """
    try:
        return path.stat().st_ctime_ns if path.is_file() else None
    except OSError:
        return None
