"""Puts what a run or a command did into lines for a person to read."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from brp.domain.alerts import Alert, Condition
from brp.domain.delivery.rates import FxRate
from brp.domain.fx.crosses import Pair
from brp.domain.fx.periods import PeriodRates
from brp.domain.outcomes import Counts, Emission, Load, Retraction, WriteBack
from brp.domain.rows import Row, as_text, counted, listed

if TYPE_CHECKING:
    from brp.domain.serving.changes import Shift

_HOLDS_SHOWN = 5
_SHIFTS_SHOWN = 15
_MINUTE = "%Y-%m-%d %H:%M"


def sample_notice(replayed_at: datetime) -> list[str]:
    return [
        f"Nothing is configured, so this replays a bundled sample of the ECB's rates as of {replayed_at:%Y-%m-%d}.",
        "For live rates: python -m flows.fx_writeback --source ecb",
    ]


def load(load: Load) -> list[str]:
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


def no_rates(origin: str) -> str:
    return f"No rates from {origin}"


def rehearsal(load: Load, shifts: Sequence["Shift"], known_providers: Collection[str]) -> list[str]:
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


def awaiting_approval(id_: str) -> str:
    return f'It takes effect when someone else runs: brp approve {id_} --reason "..."'


def period_notes(found: Sequence[PeriodRates]) -> list[str]:
    """Say which of a period's figures are incomplete, closed or restated."""

    def pairs(chosen: Iterable[PeriodRates]) -> str:
        return listed((f"{each.base_currency}/{each.quote_currency}" for each in chosen), most=6)

    lines = []
    if gappy := [each for each in found if each.has_gaps]:
        lines.append(f"Incomplete: there are gaps in {pairs(gappy)}. `brp show fx PAIR --from --to` lists the days.")
    if short := [each for each in found if not (each.is_complete or each.has_gaps)]:
        ends = max(each.end_date for each in short)
        lines.append(
            f"Incomplete: the rates of {pairs(short)} stop at {ends}, and the period runs to {short[0].last_day}."
        )
    if closed := next((each for each in found if each.closed_at), None):
        lines.append(f"Closed by {closed.closed_by} at {closed.closed_at:{_MINUTE}} UTC.")
    if restated := [each for each in found if each.is_restated]:
        lines.append(f"Restated since then: {pairs(restated)}. The closed figures stand until it is closed again.")
    return lines


def retraction(retraction: Retraction) -> list[str]:
    first, *copies = retraction.run_ids
    lines = [
        f"Retracted run {first}" + (f" and {counted(len(copies), 'other load')} of the same file" if copies else "")
    ]
    lines += [f"  {dataset}: {count:,} withdrawn" for dataset, count in retraction.withdrawn.items()]
    if retraction.kept:
        lines.append(f"  Kept {counted(retraction.kept, 'rate')} that another file has too.")
    return lines + [f"  Reopened hold {h['id']}, which it had released: {h['reason']}" for h in retraction.reopened]


def write_back(outcome: WriteBack, has_bus: bool) -> list[str]:
    where, has_changed = f"{outcome.table} ({outcome.target})", outcome.written or outcome.removed
    removed = f", and removed {outcome.removed:,}" if outcome.removed else ""
    lines = [f"Wrote {counted(outcome.written, 'row')} to {where}{removed}" if has_changed else f"No change to {where}"]
    if outcome.newer_left:
        lines.append(f"  Left {counted(outcome.newer_left, 'newer row')} that this warehouse did not write.")
    if has_changed and not has_bus:
        lines.append("No bus is set, so events stay in the outbox: `brp show events`")
    return lines


def emission(emission: Emission) -> list[str]:
    lines = [f"Sent {counted(emission.sent, emission.noun)} to {emission.destination}"] if emission.sent else []
    for destination, count in Counter(emission.stranded).items():
        lines.append(f"Still waiting for {destination}, which this run does not use: {counted(count, emission.noun)}")
    return lines


def alerts(raised: Iterable[Alert | Condition]) -> list[str]:
    return [f"Alert {alert.kind}: {alert.message}" for alert in raised]


def main_pairs(rates: Iterable[FxRate], pairs: Sequence[Pair], now: datetime) -> list[list[str]]:
    """Make a table of the pairs that matter most: the headings, and then a row for each."""
    table, by_pair = [["Pair", "Mid", "Provider", "Valid at (UTC)", "Status"]], {rate.pair: rate for rate in rates}
    for pair in pairs:
        if rate := by_pair.get(pair):
            provider = rate.provider_id + (", derived" if rate.is_derived else "")
            status = f"{'fresh until' if rate.is_fresh(now) else 'STALE since'} {rate.stale_after:{_MINUTE}}"
            table.append(["/".join(pair), as_text(rate.mid_rate), provider, f"{rate.valid_at:{_MINUTE}}", status])
        else:
            table.append(["/".join(pair), "", "", "", "MISSING"])
    return table


def scores(rows: Iterable[Row]) -> list[list[str]]:
    """Make a table of the monitor's scores: the headings, and then a row for each dataset."""
    table = [["Dataset", "Score", "Checks", "Status"]]
    for row in rows:
        status = "HALT" if row["halt_required"] else "ok" if row["total_checks"] else "not in use"
        checks = f"{row['passing_checks']} of {row['total_checks']}" if row["total_checks"] else ""
        table.append([row["dataset"], as_text(row["quality_score"]) if checks else "", checks, status])
    return table
