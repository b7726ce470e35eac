"""Records what a load did, and puts that into lines for a person to read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from brp.changes.effect import Shift
from brp.changes.ledger import Hold, awaiting_approval
from brp.core.text import Row, counted, listed
from brp.rates.stored import Counts

_HOLDS_SHOWN = 5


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
    released: dict[Hold, str] = field(default_factory=dict)
    """The load released each of these holds, for the reason beside it."""
    closed: list[str] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)
    """From this load on, these pairs' rates do not count as fresh."""
    awaiting: list[str] = field(default_factory=list)
    """The holds with these ids wait only for a second person's approval."""
    proposal_id: str | None = None
    """This proposal asks for that approval."""
    misread: int = 0
    """This many rows were withdrawn, because an earlier mapping had misdated them."""
    notes: list[str] = field(default_factory=list)
    """These lines say that its provider is new, or why its rates are not the ones that are served."""
    effect: list[str] = field(default_factory=list)
    """These lines say what it does to the served rates, or will do once it is approved."""
    shifts: Sequence[Shift] = ()
    """This is that effect in full."""
    digest: str = ""
    """This identifies what it did, so that a load can be held to what its dry run showed."""


def describe_load(load: Load) -> list[str]:
    details = [*map(_counts, load.counts), *_holds(load), *load.unread]
    if load.frozen:
        details.append(f"Not fresh, since the rate only repeats or its currency is withdrawn: {listed(load.frozen)}")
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
    details += [*load.notes, *load.effect, *map(awaiting_approval, filter(None, [load.proposal_id]))]
    if any(hold["hold_id"] not in load.awaiting for hold in load.holds):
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


def describe_dry_run(load: Load) -> list[str]:
    """Say what a load would do."""
    held = [f"Would hold: {hold['reason']}" for hold in [*load.holds, *load.joined][:_HOLDS_SHOWN]]
    held += map(_repeated, load.repeated[:_HOLDS_SHOWN])
    held += [f"Would release hold {hold.id}: {hold.reason}" for hold in load.released]
    held += [f"Would close hold {id_}." for id_ in load.closed]
    held += ["A second person would have to approve it."] if load.awaiting else []
    unserved = [f"`brp order` leaves {load.provider_id} out of {', '.join(load.unserved)}."] if load.unserved else []
    counts = (_counts(each, "would be stored") for each in load.counts)
    return [*counts, *load.unread, *_outdated(load), *held, *unserved, *load.notes, *load.effect]


def describe_closed(hold_id: str) -> str:
    return f"Closed hold {hold_id}, since its series is normal again."


def _outdated(load: Load) -> list[str]:
    skipped = f"Skipped {counted(load.outdated, 'rate')}: corrected by a later file, or retracted."
    skipped += " To undo a correction, `brp retract` its run, which `brp explain` names."
    withdrawn = f"Withdrew {counted(load.misread, 'rate')} that an earlier mapping had dated otherwise."
    return [skipped] * bool(load.outdated) + [withdrawn] * bool(load.misread)


def _counts(counts: Counts, stored: str = "stored") -> str:
    outcomes = {name: getattr(counts, name) for name in ("unchanged", "skipped", "rejected", "held")}
    others = "".join(f", {count:,} {outcome}" for outcome, count in outcomes.items() if count)
    return f"{counts.dataset}: {counts.stored:,} {stored}{others}"


def _holds(load: Load) -> list[str]:
    return [
        *(f"Hold {hold['hold_id']}: {hold['reason']}" for hold in load.holds[:_HOLDS_SHOWN]),
        *(f"Added to hold {hold['hold_id']}: {hold['reason']}" for hold in load.joined[:_HOLDS_SHOWN]),
        *map(_repeated, load.repeated[:_HOLDS_SHOWN]),
        *map(describe_closed, load.closed),
        *(f"Released hold {hold.id}, since {why}: {hold.reason}" for hold, why in load.released.items()),
    ]


def _repeated(hold: Row) -> str:
    line = f"These were held before, in hold {hold['hold_id']}, which is {hold['status']}."
    way_out = f" If that was a mistake, `brp release {hold['hold_id']}` accepts them."
    settle = f" `brp release {hold['hold_id']}` or `brp dismiss {hold['hold_id']}` settles it."
    return line + {"dismissed": way_out, "open": settle}.get(hold["status"], "")
