"""A backup of the embedded state: a folder of files, with a manifest that gives each one's checksum."""

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from brp.core import locks
from brp.core.errors import Code, PlatformError
from brp.warehouse import duckdb_file

WAREHOUSE = "warehouse.duckdb"
_MANIFEST = "manifest.json"
_LAYOUT = 1


@dataclass(frozen=True)
class Manifest:
    env: str
    made_at: str
    checksums: dict[str, str]
    """This gives each file's SHA-256, by its path in the backup."""
    layout: int = _LAYOUT


@contextmanager
def writing(path: Path, env: str, made_at: str) -> Iterator[Path]:
    """Yield a private folder to fill. It takes the backup's name only once it is whole."""
    with named_failures():
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            raise PlatformError(Code.BACKUP_FAILED, f"{path} exists already", "Name a new folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
            (draft := Path(scratch, "backup")).mkdir(mode=0o700)
            yield draft
            checksums = {
                file.relative_to(draft).as_posix(): _checksum(file) for file in draft.rglob("*") if file.is_file()
            }
            (draft / _MANIFEST).write_text(json.dumps(asdict(Manifest(env, made_at, checksums)), indent=2))
            draft.replace(path)


def dated_name(env: str, now: datetime) -> str:
    return f"{env}-{now:%Y%m%dT%H%M%SZ}"


def keep_newest(folder: Path, env: str, count: int) -> None:
    """Delete an environment's older dated backups. Nothing else in the folder is touched."""
    with named_failures():
        dated = sorted(folder.glob(f"{env}-{'[0-9]' * 8}T{'[0-9]' * 6}Z/{_MANIFEST}"))
        for manifest in dated[:-count]:
            shutil.rmtree(manifest.parent)


def verified(path: Path, env: str) -> Manifest:
    """Read a backup's manifest, and refuse a backup that is damaged or is of another environment."""
    try:
        manifest = Manifest(**json.loads((path / _MANIFEST).read_bytes()))
        found = {name: _checksum(path / name) for name in manifest.checksums}
    except OSError as error:
        raise PlatformError(Code.BACKUP_UNUSABLE, f"{error.filename}: {error.strerror}") from error
    except (TypeError, ValueError) as error:
        raise PlatformError(Code.BACKUP_UNUSABLE, f"{path / _MANIFEST} is not a backup's manifest") from error
    faults = [f"{name} has changed since it was written" for name in found if found[name] != manifest.checksums[name]]
    faults += [f"it is of {manifest.env}, and BRP_ENV is {env}"] if manifest.env != env else []
    faults += ["it was written by a later release"] if manifest.layout > _LAYOUT else []
    if faults:
        raise PlatformError(Code.BACKUP_UNUSABLE, f"{path}: {faults[0]}")
    return manifest


@contextmanager
def databases_at_rest(folder: Path, also: Path | None = None) -> Iterator[list[Path]]:
    """Hold the lock of each DuckDB file that a folder has, or that the folder `also` has, and yield their paths.

    The warehouse's lock is taken last, as a write-back takes it, so no change is half made in any of them.
    """
    names = {file.name for place in (folder, also or folder) for file in place.glob("*_db.duckdb")}
    paths = [folder / name for name in (*sorted(names), WAREHOUSE)]
    with ExitStack() as held:
        for path in paths:
            held.enter_context(locks.exclusive(path))
        yield paths


def copy_databases(paths: list[Path], into: Path) -> None:
    for part in (part for path in paths for part in duckdb_file.parts_of(path)):
        shutil.copyfile(part, into / part.name)


def copy_sqlite(source: Path, target: Path) -> None:
    """Copy one moment of a SQLite database that may be in use."""
    with closing(sqlite3.connect(source, timeout=60)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


@contextmanager
def named_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PlatformError(Code.BACKUP_FAILED, f"{error.filename or 'a file'}: {error.strerror or error}") from error
    except sqlite3.Error as error:
        raise PlatformError(Code.BACKUP_FAILED, f"Prefect's database cannot be copied ({error})") from error


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
