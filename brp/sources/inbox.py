"""The folder where people drop files: inbox/SOURCE/FILE, or inbox/table/DATASET/PROVIDER/FILE."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from secrets import token_hex

from brp.core.errors import Code, PlatformError
from brp.core.process import account

SETTLE_SECONDS = 3.0
"""A file must be unchanged for this many seconds before it is read, since it may still be arriving."""
_DONE = {"loaded", "failed"}
_SIZES = ".sizes"
"""This folder, inside `loaded`, has the size of each file that was loaded in the last day, under that file's name."""
_LONGEST_STALL_SECONDS = 24 * 60 * 60
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp")


@dataclass(frozen=True)
class Dropped:
    path: Path
    folders: tuple[str, ...]
    """These are the names of the folders between the inbox and the file."""
    changed_ns: int
    size: int


def waiting(inbox: Path, settle_seconds: float | None = None) -> list[Dropped]:
    """List the files that are ready to load, in the order in which they arrived."""
    found = []
    for folder, names in _drop_folders(inbox):
        for name in names:
            path = folder / name
            if is_finished(name) and (state := _state(path)):
                found.append(Dropped(path, folder.relative_to(inbox).parts, *state))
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
    if _state(file.path) != (file.changed_ns, file.size):
        return
    folder = file.path.parent / ("failed" if failure else "loaded")
    target = folder / file.path.name
    if target.exists():
        target = target.with_stem(f"{target.stem[:100]}.{now:%Y%m%dT%H%M%SZ}-{token_hex(2)}")
    try:
        folder.mkdir(exist_ok=True)
        if failure:
            target.with_name(f"{target.name}.reason.txt").write_text(f"{failure}\n", "utf-8")
        else:
            (folder / _SIZES).mkdir(exist_ok=True)
            (folder / _SIZES / target.name).write_text(str(file.size))
        file.path.rename(target)
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{file.path} cannot be moved aside ({error.strerror})") from error


def put_back_grown(inbox: Path) -> list[Path]:
    """Put back each file that has grown since it was loaded, as when a stalled copy goes on, and list them."""
    grown = []
    notes = [note for folder, _ in _drop_folders(inbox) for note in (folder / "loaded" / _SIZES).glob("*")]
    for note in notes:
        loaded, dropped = note.parents[1] / note.name, note.parents[2] / note.name
        try:
            if loaded.stat().st_size > int(note.read_text()) and not dropped.exists():
                grown.append(loaded.rename(dropped))
                note.unlink()
            elif time.time() - note.stat().st_mtime > _LONGEST_STALL_SECONDS:
                note.unlink()
        except (FileNotFoundError, ValueError):
            # Someone has cleared the file away, or the run that loaded it ended before it had noted the size.
            note.unlink(missing_ok=True)
        except OSError as error:
            raise PlatformError(Code.FILE_UNREADABLE, f"{loaded} cannot be put back ({error.strerror})") from error
    return grown


def _drop_folders(inbox: Path) -> Iterator[tuple[Path, list[str]]]:
    """Give each folder in which files may be dropped, with the names of its files."""
    for folder, subfolders, names in os.walk(inbox):
        subfolders[:] = [name for name in subfolders if name not in _DONE and not name.startswith(".")]
        yield Path(folder), names


def _state(path: Path) -> tuple[int, int] | None:
    """Give the time at which a file's inode last changed and the file's size, or None if there is no such file.

    The modification time would not do, because a copy can carry it over from the original.
    """
    try:
        status = path.stat()
        return (status.st_ctime_ns, status.st_size) if path.is_file() else None
    except OSError:
        return None
