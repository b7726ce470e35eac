import numpy as np
import pytest

from brp.categorisation.model import calibration_of


def automatic_from(seed):
    """Give the least automatic score, when the chance that an answer is right is the square of its score."""
    chance = np.random.default_rng(seed)
    scores = chance.uniform(0.2, 1, 5000)
    points, confidences = calibration_of(scores, chance.random(5000) < scores**2)
    return np.interp(0.85, confidences, points)


def test_the_threshold_is_near_the_true_one_whichever_answers_were_drawn():
    assert list(map(automatic_from, range(20))) == [pytest.approx(0.85**0.5, abs=0.025)] * 20


def test_a_handful_of_hits_is_no_certainty_and_says_nothing_of_lower_scores():
    few, many = (calibration_of(np.full(count, 0.99), np.full(count, True)) for count in (3, 300))
    assert np.interp(0.99, *few) < 0.85 < np.interp(0.99, *many)
    assert np.interp(0.5, *many) < 0.6


def test_a_model_that_was_never_right_offers_nothing():
    assert calibration_of(np.linspace(0.1, 0.9, 50), np.full(50, False))[1].max() < 0.6
