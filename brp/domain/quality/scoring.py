"""Turns the monitor's checks into scores, and scores into a verdict for consumers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from brp.domain.datasets.catalogue import DATASETS
from brp.domain.errors import Code, PlatformError, UsageError
from brp.domain.quality.results import Break, Score, Survey
from brp.domain.rows import Row

_RUN_IT = "Run `python -m flows.quality_monitor`, and check its schedule."


def tally(score: Score, open_breaks: int) -> dict[str, int]:
    """Count a dataset's checks. Each one that fails is a break too."""
    total, passing = len(score.results), sum(result.passed for result in score.results)
    return {"total_checks": total, "passing_checks": passing, "open_breaks": open_breaks + total - passing}


def is_below(score: Row) -> bool:
    return bool(score["passing_checks"] < score["threshold"] * score["total_checks"])


def must_halt(score: Row, now: datetime) -> bool:
    """Say whether consumers of a dataset that is in use should halt: its score is too low, or too old."""
    return score["total_checks"] > 0 and (is_below(score) or score["overdue_at"] < now)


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
        raise PlatformError(Code.HALT_REQUIRED, "the quality monitor has never run", _RUN_IT)
    if score["overdue_at"] < now:
        cause = f"the quality monitor last ran at {score['checked_at']:%Y-%m-%d %H:%M} UTC"
        raise PlatformError(Code.HALT_REQUIRED, cause, _RUN_IT)
    if must_halt(score, now):
        checks = "; and that ".join(f"{row['subject']} ({row['detail']})" for row in standing.failed_checks)
        cause = f"{dataset} scores {score['quality_score']}, under {score['threshold'].normalize()}"
        raise PlatformError(Code.HALT_REQUIRED, f"{cause}. It fails the check that {checks}")
    if score["total_checks"]:
        return f"{dataset} scores {score['quality_score']}: go ahead"
    if dataset in map(str.lower, unmonitored):
        return f"{dataset} is in BRP_UNMONITORED"
    raise PlatformError(Code.HALT_REQUIRED, f"{dataset} was not in use at the monitor's last run", _RUN_IT)
