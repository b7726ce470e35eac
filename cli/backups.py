"""`brp backup` and `brp restore`."""

import shutil
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated

import typer

from brp.bootstrap import Platform, bootstrap
from brp.changes.decisions import Permit
from brp.changes.ledger import permits
from brp.changes.restoring import Restore, WarehouseState, read_state
from brp.core import locks, process
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.imports import require_extra
from brp.core.secrets import safe_to_print
from brp.sources import inbox
from brp.warehouse import backups, duckdb_file
from brp.warehouse.embedded import DuckDBWarehouse
from cli.changes import submit

_TICKS, _INBOX, _PREFECT = "ticks", "inbox", "prefect.db"


def backup(
    path: Annotated[Path, typer.Argument(readable=False, help="A new folder to write.")],
    keep: Annotated[
        int | None, typer.Option(min=1, help="Write a dated folder inside PATH, and keep only this many there.")
    ] = None,
) -> None:
    """Copy the embedded state as it stands at one moment. Flows may go on running."""
    platform, path, now = _embedded(), path.expanduser(), datetime.now(UTC)
    path = path / backups.dated_name(platform.settings.env, now) if keep else path
    settings, has_ticks = platform.settings, _has_local_ticks(platform)
    if not ((platform.folder / backups.WAREHOUSE).exists() or has_ticks):
        raise PlatformError(Code.BACKUP_FAILED, f"{platform.folder} has no warehouse", "Check BRP_HOME and BRP_ENV.")
    with backups.writing(path.absolute(), settings.env, now.isoformat()) as draft:
        # The inbox comes before the warehouse, so a file that is loaded meanwhile is in at least one of them.
        for file in inbox.waiting(settings.inbox, settle_seconds=0):
            (folder := draft.joinpath(_INBOX, *file.folders)).mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy(file.path, folder)
        with backups.databases_at_rest(platform.folder) as databases:
            backups.copy_databases(databases, draft)
        if has_ticks:
            require_extra("ticks")
            from brp.ticks.upkeep import copy_out

            copy_out(settings, draft / _TICKS)
        if _prefect_database(platform).exists():
            backups.copy_sqlite(_prefect_database(platform), draft / _PREFECT)
        parts = sorted(each.name for each in draft.iterdir())
    print(safe_to_print(f"Backed up {', '.join(parts)} to {path}"))
    if keep:
        backups.keep_newest(path.parent, settings.env, keep)


def restore(path: Annotated[Path, typer.Argument(readable=False, help="A folder that `brp backup` wrote.")]) -> None:
    """Put a backup in place of the embedded state. What it replaces is kept in a folder beside it."""
    platform, path = _embedded(), path.expanduser()
    settings, folder = platform.settings, platform.folder
    manifest = backups.verified(path, settings.env)
    with backups.named_failures(), ExitStack() as stack:
        process.make_folder(folder)
        has_ticks = (path / _TICKS).is_dir() or _has_local_ticks(platform)
        if has_ticks:
            _require_ticks_at_rest(platform, stack)
        staged = Path(stack.enter_context(TemporaryDirectory(prefix=".restoring-", dir=folder)))
        backups.copy_databases(sorted(path.glob("*.duckdb")), staged)
        DuckDBWarehouse(staged / backups.WAREHOUSE, settings.clock).check()
        before = _state_of(platform)
        restore_point = f"the backup of {manifest.made_at[:19].replace('T', ' ')} UTC"
        restored = replace(platform, folder=staged)
        if (
            before.policy.needs_second_person
            and _state_of(restored).run_ids - before.run_ids
            and not _is_permitted(platform, manifest, restore_point)
        ):
            return
        outcome = restored.make(Restore(before, restore_point), "brp restore")
        replaced = Path(mkdtemp(prefix=f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-", dir=folder))
        with backups.databases_at_rest(folder, also=staged) as databases:
            for database in databases:
                _move(database, replaced)
                _move(staged / database.name, folder)
        if has_ticks:
            _restore_ticks(platform, path / _TICKS, replaced)
        _restore_what_is_missing(platform, path)
    print(safe_to_print(f"Restored {folder} as it was at {manifest.made_at[:19].replace('T', ' ')} UTC."))
    for line in outcome.said:
        print(safe_to_print(line))
    if any(replaced.iterdir()):
        print(safe_to_print(f"What it held until now is in {replaced}"))
    else:
        replaced.rmdir()
    print(
        "Load again what came after that. Then run each write-back, and `brp strays` for the rows that are left over."
    )


def _is_permitted(platform: Platform, manifest: backups.Manifest, name: str) -> bool:
    """Say whether two people have signed for a backup with loads that this warehouse never had, and else propose it."""
    subject = f"backup:{sha256(repr(manifest).encode()).hexdigest()[:16]}"
    with platform.warehouse.reading() as session:
        earlier = permits(session, "foreign-restore", "backup")
    permit = Permit("foreign-restore", subject, f"{name}, which has loads that this warehouse lacks")
    is_approved = any((each.subject, each.status) == (subject, "approved") for each in earlier)
    return is_approved or not submit(permit, "brp restore").proposal_id


def _state_of(platform: Platform) -> WarehouseState:
    with suppress(PlatformError), platform.warehouse.reading() as session:  # A warehouse may be restored for damage.
        return read_state(session)
    return WarehouseState()


def _embedded() -> Platform:
    if (platform := bootstrap()).settings.uses_snowflake:
        raise UsageError("the warehouse is Snowflake, which keeps its own past", "See Recovery in docs/deployment.md.")
    return platform


def _has_local_ticks(platform: Platform) -> bool:
    return platform.settings.iceberg_catalog in (None, "local") and platform.settings.lake.exists()


def _prefect_database(platform: Platform) -> Path:
    return platform.folder / "prefect" / _PREFECT


def _move(database: Path, into: Path) -> None:
    for part in duckdb_file.parts_of(database):
        part.replace(into / part.name)


def _require_ticks_at_rest(platform: Platform, stack: ExitStack) -> None:
    """Keep consumers out. One that was running would go on from its own offset, and leave a gap behind it."""
    require_extra("ticks")
    if platform.settings.iceberg_catalog not in (None, "local"):
        raise UsageError("the backup has local tick tables, and BRP_ICEBERG_CATALOG names another", "Unset it first.")
    if not stack.enter_context(locks.unless_in_use(platform.settings.tick_consumers)):
        raise PlatformError(Code.WAREHOUSE_BUSY, "ticks are being consumed", "Stop `brp up` or `tick_ingest` first.")


def _restore_ticks(platform: Platform, source: Path, replaced: Path) -> None:
    from brp.ticks.upkeep import copy_in

    if (lake := platform.settings.lake).exists():
        lake.replace(replaced / lake.name)
    if source.is_dir():
        copy_in(platform.settings, source)


def _restore_what_is_missing(platform: Platform, path: Path) -> None:
    """Put back the files that waited in the inbox, and Prefect's database. Neither replaces anything."""
    wanted = {file: platform.settings.inbox / file.relative_to(path / _INBOX) for file in (path / _INBOX).rglob("*")}
    for source, target in (wanted | {path / _PREFECT: _prefect_database(platform)}).items():
        if source.is_file() and not target.exists():
            process.make_folder(target.parent)
            shutil.copyfile(source, target)
