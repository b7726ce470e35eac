"""Measures surprise: the part of a move that its peers do not explain, against the size that this part usually has.

Moves are in the unit of `Limit.move`, in which 0.01 is one per cent or 100 basis points. They are floats, since they
are only statistics. The constants were chosen on rates from before 2015, and on swap curves from before 2023.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

INTRADAY_STEP, INTRADAY_MOVE = timedelta(minutes=5), 0.01
"""With little history, an intraday rate may move this much in this time."""
KINK = 0.004
"""With little history, a tenor may lie this far beyond both of the tenors beside it."""
LEAST_HISTORY, MOST_HISTORY = 20, 250

_USUAL_SIZES = 3.5
_SLOW_DECAY, _FAST_DECAY = 0.99, 0.9
_SHRINKAGE = 0.05
"""Each series' variance is raised by this share, so that no series is taken for an exact copy of its peers."""
_CALM_MEDIAN, _MOST_WIDENING = 0.7, 3
"""On a day when the peers' median surprise is above that of a calm day, the band widens with it, up to three times."""
_TINY = 1e-12


@dataclass(frozen=True)
class Band:
    """A band gives, for each of some series, the move that was expected and how far from that a true move may lie."""

    expected: Floats
    allowed: Floats

    @classmethod
    def of(cls, count: int, allowed: float = np.inf) -> "Band":
        """Make a band that expects no move of any series."""
        return cls(np.zeros(count), np.full(count, allowed))

    def put(self, chosen: NDArray[np.bool_], part: "Band") -> None:
        self.expected[chosen], self.allowed[chosen] = part.expected, part.allowed


def band_for(moves: Floats, past: Floats, least: Floats, most_explained: float = np.inf) -> Band:
    """Work out the band of one step's moves. `past` has a row for each earlier step, and `least` is always allowed.

    A wrong rate would also make its peers look wrong. So while any move is outside its band, the most surprising one is
    set aside with the band that it has, and the rest are measured again without it.
    """
    band, peers = Band.of(len(moves)), np.arange(len(moves))
    expected, usual = _explained(moves, past)
    while len(peers):
        band.expected[peers] = expected.clip(-most_explained, most_explained)
        band.allowed[peers] = least[peers] + _USUAL_SIZES * usual
        unexplained = abs(moves - band.expected)[peers]
        if (unexplained <= band.allowed[peers]).all():
            break
        place = np.argmax(unexplained / (usual + least.min() / 5))
        worst, its_usual, peers = peers[place], usual[place], np.delete(peers, place)
        expected, usual = _explained(moves[peers], past[:, peers])
        if len(peers):
            widening = np.median(abs(moves[peers] - expected) / usual) / _CALM_MEDIAN
            band.allowed[worst] = least[worst] + _USUAL_SIZES * its_usual * np.clip(widening, 1, _MOST_WIDENING)
    return band


def _explained(moves: Floats, past: Floats) -> tuple[Floats, Floats]:
    """Give the move that each series' peers predict for it, and the usual size of that prediction's error.

    The prediction is a regression on the peers, in which recent steps count most. The usual size is the larger of a
    slow and a fast average of its past errors, each worked out as if that step had been left out of the regression.
    """
    slow, fast = (decay ** np.arange(len(past))[::-1] for decay in (_SLOW_DECAY, _FAST_DECAY))
    covariance = (past.T * slow) @ past
    precision = np.linalg.inv(covariance + np.diag(covariance.diagonal() * _SHRINKAGE + _TINY))
    own, weighted = precision.diagonal(), past @ precision
    leverage = slow[:, None] * ((weighted * past).sum(axis=1)[:, None] - weighted**2 / own)
    squares = (weighted / own / (1 - leverage)) ** 2
    usual = np.sqrt(np.maximum(slow @ squares / slow.sum(), fast @ squares / fast.sum())) + _TINY
    return moves - moves @ precision / own, usual


def band_of_a_new_curve(moves: Floats) -> Band:
    """Expect each inner tenor to move as one of the two beside it does, or by something in between."""
    band = Band.of(len(moves))
    if len(moves) > 2:
        shorter, longer = moves[:-2], moves[2:]
        band.expected[1:-1] = np.median([shorter, moves[1:-1], longer], axis=0)
        band.allowed[1:-1] = np.maximum(KINK, abs(shorter - longer))
    return band


def moves_in(levels: Floats, clock: Floats) -> Floats:
    """Give each series' move from its level before, scaled to one step of the clock. An absent level is NaN."""
    rows, columns = np.arange(len(levels))[:, None], np.arange(levels.shape[1])
    before = np.maximum.accumulate(np.where(np.isnan(levels), 0, rows))[:-1]
    steps = np.fmax(1, clock[1:] - clock[before, columns])
    return np.asarray((levels[1:] - levels[before, columns]) / np.sqrt(steps))
