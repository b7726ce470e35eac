"""Which of one series' new rates are suspect."""

from collections.abc import Sequence
from dataclasses import dataclass

from domain.holds.limits import Limit, Point, business_days

_A_WEEK, _A_YEAR = 5, 261
"""In business days."""

Suspects = dict[Point, Point]
"""Each suspect rate, with the accepted one that it is far from."""


@dataclass(frozen=True)
class Evidence:
    """What is known of the series."""

    own: Point | None = None
    """The provider's newest accepted rate."""
    served: Sequence[Point] = ()
    """Those of the other providers that may be served."""
    witnesses: Sequence[Point] = ()
    """Any independent rates. One that agrees clears a suspect."""
    doubted: Sequence[Point] = ()
    """The provider's held and dismissed rates since its newest accepted one, oldest first."""
    neighbours: Sequence[Point] = ()
    """The newest accepted rates of the same curve's other tenors."""


def judge(new: list[Point], corrections: dict[Point, Point], evidence: Evidence, limit: Limit) -> Suspects:
    """`new` is in order of time. `corrections` gives the version that each would replace."""
    suspects = {
        point: replaced
        for point, replaced in corrections.items()
        if limit.is_far(point, replaced, days=1) and not _is_witnessed(point, replaced, evidence, limit)
    }
    own = evidence.own
    own = next((point for point in corrections if own and point.at == own.at and point not in suspects), own)
    if not new:
        return suspects
    if not (baseline := own or _nearest(evidence.served, new[-1])):
        is_odd = evidence.neighbours and all(limit.is_gross(new[-1], other) for other in evidence.neighbours)
        return suspects | (dict.fromkeys(new, evidence.neighbours[-1]) if is_odd else {})

    if own:
        start = sum(point.at < own.at for point in new)
        if new[start:] and business_days(new[start].at, own.at) > _A_WEEK:
            baseline = _nearest([own, *evidence.served], new[start]) or own
    else:
        start = new.index(_nearest(new, baseline) or new[-1])
        if business_days(new[start].at, baseline.at) > _A_YEAR:
            return suspects
    suspects |= _walk(new[start:], baseline, evidence, limit)

    # History would not become current, so it is held only if all of it looks wrong: by its last rate.
    if history := new[:start]:
        last, anchor = history[-1], own or baseline
        is_wrong = limit.is_gross(last, anchor) or (bool(suspects) and limit.is_far(last, anchor))
        if is_wrong and business_days(last.at, anchor.at) <= _A_YEAR:
            suspects |= dict.fromkeys(history, anchor)
    return suspects


def _walk(points: list[Point], accepted: Point, evidence: Evidence, limit: Limit) -> Suspects:
    """Each rate against the last accepted one. A suspect rate never becomes the baseline."""
    suspects: Suspects = {}
    pending: list[Point] = []
    doubted, is_anchored = list(evidence.doubted), False
    for point in points:
        is_doubted = doubted and (not is_anchored or limit.is_inverse(doubted[0], accepted))
        is_far = limit.is_far(point, accepted) or (is_doubted and _persists(point, doubted, accepted, limit))
        if is_far and not _is_witnessed(point, accepted, evidence, limit):
            pending.append(point)
            doubted.append(point)
            continue
        # In a file that began soundly, what a later rate has overtaken is history, unless it looks like a slip.
        slips = [each for each in pending if limit.is_gross(each, accepted) or limit.is_inverse(each, accepted)]
        suspects |= dict.fromkeys(slips if is_anchored else pending, accepted)
        accepted, pending, doubted, is_anchored = point, [], [], True
    return suspects | dict.fromkeys(pending, accepted)


def _persists(point: Point, doubted: list[Point], accepted: Point, limit: Limit) -> bool:
    """A feed that stays wrong must not come to pass just because the limit widens while it is held."""
    if not doubted:
        return False
    is_nearer = abs(point.value - doubted[-1].value) < abs(point.value - accepted.value)
    return is_nearer and limit.is_far(point, accepted, business_days(doubted[0].at, accepted.at))


def _is_witnessed(point: Point, accepted: Point, evidence: Evidence, limit: Limit) -> bool:
    return any(bears_out(witness, point, accepted, limit) for witness in evidence.witnesses)


def bears_out(witness: Point, point: Point, accepted: Point, limit: Limit) -> bool:
    """A witness from before the move would only contradict the accepted rate."""
    return (witness.at > accepted.at or witness.at >= point.at) and limit.agrees(witness, point)


def _nearest(points: Sequence[Point], to: Point) -> Point | None:
    return min(points, key=lambda point: abs(point.at - to.at), default=None)
