"""Train a challenger on the labels and corrections, and make it the champion if it wins."""

from blocks.categorisation.privacy import with_customer_data
from flows.support import engine
from flows.support.summary import summarised
from tasks.setup import connect
from tasks.step import retried


@engine.platform_flow(timeout_minutes=120)
def retrain() -> None:
    """Train a challenger. It replaces the champion only if it does better on later labels that neither has seen."""
    with summarised() as summary, with_customer_data(connect()) as platform:
        from tasks.categorisation.champion import challenge

        if not (outcome := retried(challenge, platform)):
            summary.add("There are too few new labels to train and judge a challenger. The champion stays.")
            return
        version, contest = outcome
        card, verdict = contest.card, "is the new champion" if contest.has_won else "did not win, so the champion stays"
        summary.add(
            f"{version} {verdict}.",
            f"It learnt from {card['trained_on']:,} labels, and was judged on the next {card['judged_on']:,}.",
        )
        rows = [[name, *_shares(**card[name])] for name in ("champion", "challenger")]
        summary.show([["Model", "Right", "Automatic", "Right when automatic"], *rows])


def _shares(accuracy: float, automatic_share: float, automatic_precision: float) -> list[str]:
    return [f"{accuracy:.1%}", f"{automatic_share:.1%}", f"{automatic_precision:.1%}" if automatic_share else ""]


if __name__ == "__main__":
    engine.main(retrain, extra="categorisation")
