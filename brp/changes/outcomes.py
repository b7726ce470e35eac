"""Records what a load or a retraction did, and puts that into lines for a person to read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING

from brp.changes.approvals import awaiting_approval
from brp.core.text import Row, counted, listed
from brp.rates.stored import Counts

if TYPE_CHECKING:
    from brp.changes.ordering import Shift

_HOLDS_SHOWN = 5
_SHIFTS_SHOWN = 15


@dataclass
class Load:
    """A load records what storing one file or download did. It is filled in as each dataset is stored."""

    run_id: str
    provider_id: str
    origin: str
    counts: list[Counts] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """These datasets have new rows."""
    unserved: list[str] = field(default_factory=list)
    """In these datasets the provider order leaves this provider out, so its rates are not served."""
    unread: list[str] = field(default_factory=list)
    """These notes from the reader say what it left unread."""
    outdated: int = 0
    """This many rows were skipped because a later file has corrected them, or they were retracted."""
    stays_retracted: bool = False
    is_repeat: bool = False
    """If true, nothing was written, and `run_id` names today's earlier load of the same download."""
    is_of_other_dates: bool = False
    """If true, the provider was asked for some dates, and answered only with rates of others."""
    unsettled: list[date] = field(default_factory=list)
    """These publication days were asked for, and did not come whole."""

    holds: list[Row] = field(default_factory=list)
    """The load opened these holds."""
    joined: list[Row] = field(default_factory=list)
    """The load added rows to these holds, which were already open."""
    repeated: list[Row] = field(default_factory=list)
    """The load brought the values of these earlier holds again."""
    released: list[Row] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    awaiting: list[str] = field(default_factory=list)
    """The holds with these ids wait only for a second person's approval."""


@dataclass(frozen=True)
class Retraction:
    """A retraction records what undoing some loads did."""

    run_ids: list[str]
    withdrawn: dict[str, int]
    """For each dataset, this many rows no longer count."""
    kept: int
    """This many rows still count because another file has them too."""
    reopened: list[Row] = field(default_factory=list)
    """These holds are open again, because the retracted loads had released them by agreeing with them."""


def describe_load(load: Load) -> list[str]:
    details = [*map(_counts, load.counts), *_holds(load), *load.unread]
    if load.is_of_other_dates:
        details.append("None of these rates is for a date that was asked for. Each keeps its own date.")
    elif load.unsettled:
        details.append(
            f"These dates had no rates, or too few, and will be asked for again: {listed(map(str, load.unsettled), 8)}"
        )
    if load.stays_retracted:
        details.append("This download was retracted, so it stays out. To load it again, name it as a file.")
    else:
        details += _outdated(load)
    if load.unserved:
        details.append(
            f"Stored but not served: `brp order` leaves {load.provider_id} out of {', '.join(load.unserved)}."
        )
    if load.holds:
        details.append("`brp show holds` lists them all; `brp release` or `brp dismiss` settles each.")
        details.append("If it is an earlier load that was wrong, `brp retract` that one and load this again.")
    if any(counts.rejected for counts in load.counts):
        details.append("`brp show rejects` gives the reasons.")
    what = f"{load.provider_id} from {load.origin}"
    headline = f"Nothing new for {what} since it was loaded" if load.is_repeat else f"Loaded {what}"
    return [f"{headline} (run {load.run_id})", *(f"  {line}" for line in details)]


def ways_to_settle(load: Load, prefix: str) -> list[str]:
    """Give the commands that settle each hold which a load has opened. `prefix` chooses the environment."""
    lines = []
    for hold in load.holds[:_HOLDS_SHOWN]:
        id_ = hold["hold_id"]
        accept = f"{prefix}brp {'approve' if id_ in load.awaiting else 'release'} {id_}"
        lines.append(f'{hold["series"]} is held. If it is right, run: {accept} --reason "..."')
        lines.append(f'  If it is wrong, run: {prefix}brp dismiss {id_} --reason "..."')
    return lines


def describe_dry_run(load: Load, shifts: Sequence["Shift"], known_providers: Collection[str]) -> list[str]:
    """Say what a load would do."""
    held = [f"Would hold: {hold['reason']}" for hold in [*load.holds, *load.joined][:_HOLDS_SHOWN]]
    held += map(_repeated, load.repeated[:_HOLDS_SHOWN])
    held += [f"Would release hold {hold['id']}: {hold['reason']}" for hold in load.released]
    held += ["A second person would have to approve it."] if load.awaiting else []
    unserved = [f"`brp order` leaves {load.provider_id} out of {', '.join(load.unserved)}."] if load.unserved else []
    notes = [*load.unread, *_outdated(load)]
    if known_providers and load.provider_id not in known_providers:
        notes.append(f"{load.provider_id} would be a new provider, beside {listed(sorted(known_providers))}.")
    has_several = len({shift.dataset for shift in shifts}) > 1
    changes = [f"  {f'{s.dataset} ' * has_several}{s.series} {s.kind}: {s.detail}" for s in shifts[:_SHIFTS_SHOWN]]
    changes += [f"  and {len(shifts) - _SHIFTS_SHOWN:,} more"] if len(shifts) > _SHIFTS_SHOWN else []
    served = ["What is served would change:", *changes] if shifts else ["No current rate or curve would change."]
    return [*(_counts(each, "would be stored") for each in load.counts), *notes, *held, *unserved, *served]


def _outdated(load: Load) -> list[str]:
    return [f"Skipped {counted(load.outdated, 'rate')}: corrected by a later file, or retracted."] * bool(load.outdated)


def _counts(counts: Counts, stored: str = "stored") -> str:
    outcomes = {name: getattr(counts, name) for name in ("unchanged", "skipped", "rejected", "held")}
    others = "".join(f", {count:,} {outcome}" for outcome, count in outcomes.items() if count)
    return f"{counts.dataset}: {counts.stored:,} {stored}{others}"


def _holds(load: Load) -> list[str]:
    return [
        *(f"Hold {hold['hold_id']}: {hold['reason']}" for hold in load.holds[:_HOLDS_SHOWN]),
        *(f"Added to hold {hold['hold_id']}: {hold['reason']}" for hold in load.joined[:_HOLDS_SHOWN]),
        *map(_repeated, load.repeated[:_HOLDS_SHOWN]),
        *(f"Closed hold {id_}, since its series is normal again." for id_ in load.closed),
        *(f"Released hold {hold['id']}, since another provider agrees: {hold['reason']}" for hold in load.released),
        *map(awaiting_approval, load.awaiting),
    ]


def _repeated(hold: Row) -> str:
    line = f"These were held before, in hold {hold['hold_id']}, which is {hold['status']}."
    way_out = f" If that was a mistake, retract run {hold['run_id']} and load the file again."
    settle = f" `brp release {hold['hold_id']}` or `brp dismiss {hold['hold_id']}` settles it."
    return line + {"dismissed": way_out, "open": settle}.get(hold["status"], "")


def describe_retraction(retraction: Retraction) -> list[str]:
    first, *copies = retraction.run_ids
    lines = [
        f"Retracted run {first}" + (f" and {counted(len(copies), 'other load')} of the same file" if copies else "")
    ]
    lines += [f"  {dataset}: {count:,} withdrawn" for dataset, count in retraction.withdrawn.items()]
    if retraction.kept:
        lines.append(f"  Kept {counted(retraction.kept, 'rate')} that another file has too.")
    return lines + [f"  Reopened hold {h['id']}, which it had released: {h['reason']}" for h in retraction.reopened]
