import polars as pl
import pytest

from brp.categorisation.champion import judge


def marked(right, automatic_right=0, automatic_wrong=0, total=1000):
    """Make a model's marked answers. The right ones come first, and some at each end are automatic."""
    is_automatic = [at < automatic_right or at >= total - automatic_wrong for at in range(total)]
    return pl.DataFrame({"is_right": [at < right for at in range(total)], "confidence": map(float, is_automatic)})


@pytest.mark.parametrize(
    ("champion", "challenger", "has_won", "why"),
    [
        (marked(290), marked(710, 450, 50), True, "precise enough"),
        (marked(290, 2), marked(710, 450, 50), True, "precise enough"),
        (marked(290, 200, 100), marked(710, 350, 150), True, "precise enough"),
        (marked(290), marked(710, 300, 200), False, "only 60.0% of its automatic answers were right, and 80.0%"),
        (marked(290, 280), marked(710, 450, 50), False, "only 90.0% of its automatic answers were right, and 95.0%"),
        (marked(290), marked(292, 100), False, "does not show that it is better"),
    ],
)
def test_a_champion_sets_only_the_bar_that_it_has_shown_and_each_verdict_has_its_reason(
    champion, challenger, has_won, why
):
    verdict = judge(champion, challenger)
    assert (verdict[0], why in verdict[1]) == (has_won, True)
