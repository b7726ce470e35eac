"""What the monitor finds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, as_text, minute
from brp.datasets.catalogue import DATASETS

THRESHOLD, TOLERANCE = "fr_226_quality_threshold", "fr_227_recon_tolerance"
"""These are the keys of the two settings in the versioned configuration."""
MONITOR_OVERDUE = timedelta(hours=3)
"""The monitor runs every hour, and counts as overdue after this long."""

RUN_IT = "Run `python -m flows.quality_monitor`, and check its schedule."


@dataclass(frozen=True)
class Result:
    """A result says whether one check passed and, if it did not, why."""

    name: str
    passed: bool
    detail: str | None = None


def unreadable(cause: str) -> list[Result]:
    """Give the one result of a table that cannot be read."""
    return [Result("the table can be read", False, cause)]


@dataclass(frozen=True)
class Score:
    """A score holds the results of one dataset's checks. A dataset with no results is not in use."""

    domain: str
    dataset: str
    results: list[Result]


@dataclass(frozen=True)
class Break:
    """A break is one disagreement.

    It stays the same break while its type and subject do, even if its detail changes.
    """

    break_type: str
    subject: str
    detail: str = field(compare=False)


@dataclass(frozen=True)
class Survey:
    """A survey lists every break found in one place, such as a consumer's table.

    Any other break that is open in that place has been mended.
    """

    dataset: str
    place: str
    breaks: list[Break]


def tally(score: Score, open_breaks: int) -> dict[str, int]:
    """Count a dataset's checks. Each one that fails is a break too."""
    total, passing = len(score.results), sum(result.passed for result in score.results)
    return {"total_checks": total, "passing_checks": passing, "open_breaks": open_breaks + total - passing}


def is_below(score: Row) -> bool:
    return bool(score["passing_checks"] < score["threshold"] * score["total_checks"])


def must_halt(score: Row, now: datetime) -> bool:
    """Say whether consumers of a dataset that is in use should halt: its score is too low, or too old."""
    return score["total_checks"] > 0 and (is_below(score) or score["overdue_at"] < now)


def failed_checks(breaks: Iterable[Row]) -> str:
    """Word failed checks so that they cannot be read as true, since each is named for what should hold."""
    return "It fails the check that " + "; and that ".join(f"{row['subject']} ({row['detail']})" for row in breaks)


def why_halted(score: Row, open_breaks: Sequence[Row]) -> str:
    """Give the reason why a dataset's consumers should halt, and the next step."""
    if not is_below(score):
        return f"Its checks passed, but the monitor has not run since {minute(score['checked_at'])}. {RUN_IT}"
    failed = (row for row in open_breaks if (row["dataset"], row["break_type"]) == (score["dataset"], "failed_check"))
    return f"{failed_checks(failed)}. Load what is late or wrong, and the monitor's next run lifts the halt."


def compare_breaks(survey: Survey, open_breaks: Sequence[Row]) -> tuple[list[Break], list[str]]:
    """Give the breaks that a survey finds for the first time, and the ids of the open ones that it no longer finds."""
    known = {Break(r["break_type"], r["subject"], ""): r["break_id"] for r in open_breaks if r["place"] == survey.place}
    found = set(survey.breaks)
    return [each for each in survey.breaks if each not in known], [
        id_ for each, id_ in known.items() if each not in found
    ]


@dataclass(frozen=True)
class Standing:
    """A standing holds what the warehouse says of one dataset, for `brp gate` to judge."""

    dataset: str
    scores: Mapping[str, Row]
    """This holds every dataset's score from the monitor's last run."""
    failed_checks: Sequence[Row]
    has_rows: bool
    has_any_load: bool


def is_unmonitored(unmonitored: Collection[str], *names: str) -> bool:
    """Say whether BRP_UNMONITORED has any of the names, in whatever letter case."""
    return not {each.lower() for each in unmonitored}.isdisjoint(name.lower() for name in names)


def verdict(standing: Standing, unmonitored: Collection[str], now: datetime) -> str:
    """Give the reason why consumers may go ahead, or raise HALT_REQUIRED."""
    dataset, scores = standing.dataset, standing.scores
    if not (scores or standing.has_any_load):
        remedy = "Check that BRP_HOME, BRP_ENV and any Snowflake settings are those of the flows."
        raise PlatformError(Code.HALT_REQUIRED, "this warehouse is empty, and the monitor has never run", remedy)
    if dataset not in DATASETS and scores and dataset not in scores:
        raise UsageError(f"the monitor knows no dataset {dataset}", f"Choose from {', '.join(scores)}.")
    score = scores.get(dataset)
    is_unused = not standing.has_rows if dataset in DATASETS else bool(score)
    if is_unused and not (score and score["total_checks"]):
        return f"{dataset} is not in use, so there is nothing to halt"
    if not score:
        raise PlatformError(Code.HALT_REQUIRED, "the quality monitor has never run", RUN_IT)
    if score["overdue_at"] < now:
        cause = f"the quality monitor last ran at {score['checked_at']:%Y-%m-%d %H:%M} UTC"
        raise PlatformError(Code.HALT_REQUIRED, cause, RUN_IT)
    if must_halt(score, now):
        cause = f"{dataset} scores {score['quality_score']}, under {score['threshold'].normalize()}"
        raise PlatformError(Code.HALT_REQUIRED, f"{cause}. {failed_checks(standing.failed_checks)}")
    if score["total_checks"]:
        return f"{dataset} scores {score['quality_score']}: go ahead"
    if is_unmonitored(unmonitored, dataset):
        return f"{dataset} is in BRP_UNMONITORED"
    raise PlatformError(Code.HALT_REQUIRED, f"{dataset} was not in use at the monitor's last run", RUN_IT)


def score_table(rows: Iterable[Row]) -> list[list[str]]:
    """Make a table of the monitor's scores: the headings, and then a row for each dataset."""
    table = [["Dataset", "Score", "Checks", "Status"]]
    for row in rows:
        status = "HALT" if row["halt_required"] else "ok" if row["total_checks"] else "not in use"
        checks = f"{row['passing_checks']} of {row['total_checks']}" if row["total_checks"] else ""
        table.append([row["dataset"], as_text(row["quality_score"]) if checks else "", checks, status])
    return table
