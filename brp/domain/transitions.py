"""Which decisions a hold, an override or a request may take, from each status that it can have."""

from typing import Literal

from brp.domain.errors import Code, PlatformError

Subject = Literal["hold", "override", "request"]
Decision = Literal["released", "dismissed", "superseded", "reopened", "approved"]

_ALLOWED_FROM: dict[tuple[Subject, Decision], tuple[str, ...]] = {
    ("hold", "released"): ("open", "superseded"),
    ("hold", "dismissed"): ("open",),
    ("override", "approved"): ("proposed",),
    ("override", "dismissed"): ("proposed", "approved"),
    ("request", "approved"): ("waiting",),
    ("request", "dismissed"): ("waiting",),
}
"""These are the decisions that a person makes. The platform supersedes an open hold, and reopens a released one."""


def require_allowed(subject: Subject, id_: str, status: str, decision: Decision) -> None:
    if status not in _ALLOWED_FROM[subject, decision]:
        raise PlatformError(Code.ALREADY_DECIDED, f"{subject} {id_} is {status}")
