"""Traces one stored rate to its file and line, its versions, its checks and its holds."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from brp.answers.inquiry import Inquiry
from brp.changes.policy import read_policy
from brp.core.errors import Code, PlatformError
from brp.core.secrets import masked_value
from brp.core.text import Row, as_text
from brp.datasets.catalogue import series_name
from brp.datasets.dataset import Dataset
from brp.warehouse.schema import query
from brp.warehouse.session import Session

END_OF_TIME = datetime(2200, 1, 1, tzinfo=UTC)


class Step(NamedTuple):
    """A step is one line of an explanation. One that belongs to the step before it is indented."""

    step: str
    detail: str


def trace(
    session: Session, dataset: Dataset, label: str, provider_id: str, row_id: int, until: datetime
) -> Iterator[Step]:
    """Describe a stored row, and the holds on its series that are open or that began between it and `until`."""
    same_key = " AND ".join(f"rates.{name} = leg.{name}" for name in dataset.key)
    sql = query("explain.versions", dataset=dataset.name, same_key=same_key)
    versions = session.rows(sql, row_id=row_id, provider_id=provider_id)
    leg = next(version for version in versions if not version["retracted_by"])
    yield Step(label, f"{described(dataset, leg)}, valid at {utc(leg['valid_at'])}")
    yield Step("  source", f"{leg['origin']}, {leg['location']}; SHA-256 {leg['source_version']}")
    yield Step("  came", "by hand" if leg["came_by_hand"] else "as the platform fetched it")
    yield Step("  loaded by", ": ".join(filter(None, [leg["loaded_by"] or "not recorded", leg["loaded_because"]])))
    for version in versions:
        fate = "current" if version is leg else "replaced"
        fate = (
            f"retracted by {version['retracted_by']}: {version['retracted_because']}"
            if version["retracted_by"]
            else fate
        )
        value = as_text(version[dataset.values[0]])
        yield Step("  version", f"{value}, run {version['run_id']} at {utc(version['written_at'])}, {fate}")
    yield Step("  checks", f"passed: {leg['checks']}")
    yield Step("  policy", _policy_of(session, dataset, leg))
    series = {name: leg[name] for name in dataset.series_key}
    sql = query("explain.holds", dataset=dataset.name, is_series=matching(series))
    found = session.rows(
        sql, **series, provider_id=provider_id, since=leg["valid_at"], until=max(until, leg["valid_at"])
    )
    yield from holds(session, found)


def _policy_of(session: Session, dataset: Dataset, leg: Row) -> str:
    """Name the policy that a stored row was judged under, and say if that had the row's limit off."""
    policy = read_policy(session, leg["load_seq"])
    if not policy.version:
        return "not recorded, since this rate is older than the first stored policy"
    (authors,) = session.rows(query("policy.authors"), version=policy.version)
    limit = policy.tolerances.limit(dataset, [leg[name] for name in dataset.series], leg["provider_id"])
    off = "" if limit else "; the limit of this series was OFF, so its move was not judged"
    return f"version {policy.version}, set by {authors['set_by']} at {utc(authors['written_at'])}{off}"


def holds(session: Session, found: Iterable[Row]) -> Iterator[Step]:
    for hold in found:
        yield Step("  hold", f"{hold['id']}, {hold['status']}, on {hold['provider_id']}: {hold['reason']}")
        yield from decisions(session, hold["id"])


def decisions(session: Session, id_: str) -> Iterator[Step]:
    for row in session.rows(query("explain.decisions"), id=id_):
        yield Step(
            "  decision", f"{row['decision']} by {row['decided_by']} at {utc(row['written_at'])}: {row['reason']}"
        )


def matching(values: Mapping[str, object]) -> str:
    """Write the condition that each of these columns equals the bound value of its own name."""
    return " AND ".join(f"{name} = ${name}" for name in values)


def described(dataset: Dataset, row: Row) -> str:
    return f"{series_name(dataset, [row[name] for name in dataset.series])} {as_text(row[dataset.values[0]])}"


def freshness(stale_after: datetime, now: datetime) -> str:
    return f"{'STALE since' if stale_after < now else 'fresh until'} {utc(stale_after)}"


def utc(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}Z"


@dataclass(frozen=True)
class Original:
    run_id: str
    origin: str
    source_version: str
    """This is the SHA-256 of the bytes as they came."""
    data: bytes = field(repr=False)
    is_masked: bool
    """If true, a secret that the provider echoed has been replaced, so `data` does not have that hash."""


def original(inquiry: Inquiry, id_: str) -> Original:
    """Find a load's bytes by its run id, or by a rate's `source_version`."""
    from brp.changes.runs import stored_bytes  # Slow to import.

    if not (runs := inquiry.session.rows(query("explain.original"), id=id_.strip().lower())):
        raise PlatformError(Code.RUN_NOT_FOUND, f"there is no load or file {id_}")
    run = runs[0]
    if not run["source_version"]:
        raise PlatformError(Code.RUN_NOT_FOUND, f"run {id_} failed before a file was understood, so none was kept")
    data = stored_bytes(inquiry.session, run["source_version"])
    if hashlib.sha256(data).hexdigest() != (run["stored_version"] or run["source_version"]):
        cause = f"the stored bytes of run {run['run_id']} do not match their SHA-256"
        raise PlatformError(
            Code.FILE_DAMAGED, cause, "Treat this as an incident, and restore the warehouse from a backup."
        )
    # Format 1 stored replies without masking them.
    shown = masked_value(data) if run["origin"].startswith(("http://", "https://")) and b"\0" not in data else data
    return Original(
        run["run_id"], run["origin"], run["source_version"], shown, bool(run["stored_version"]) or shown != data
    )
