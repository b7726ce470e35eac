"""Train a challenger on the labels and corrections, and make it the champion if it wins."""

from prefect import flow

from brp.bootstrap import Platform
from brp.categorisation.postings import customer_warehouse, private_errors
from brp.core.imports import require_extra
from flows.runtime import command, this_run
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server


@on_guarded_server
@flow(name="retrain", flow_run_name=this_run.run_name, timeout_seconds=120 * 60, persist_result=False)
def retrain() -> None:
    """Train a challenger. It replaces the champion only if it does better on later labels that neither has seen."""
    with summarised() as summary, private_errors():
        platform = connect()
        from brp.categorisation.champion import new_enricher
        from tasks.categorisation import gather_labels, record_contest, train_challenger

        warehouse = customer_warehouse(platform.warehouse)
        challenge = gather_labels(warehouse, new_enricher(platform.settings))
        if not (contest := train_challenger(challenge) if challenge else None):
            summary.add("There are too few new labels to train and judge a challenger. The champion stays.")
            return
        version = record_contest(warehouse, contest, platform.now())
        card, verdict = contest.card, "is the new champion" if contest.has_won else "did not win, so the champion stays"
        summary.add(
            f"{version} {verdict}.",
            f"It learnt from {card['trained_on']:,} labels, and was judged on the next {card['judged_on']:,}.",
            card["verdict"],
        )
        rows = [[name, *_shares(**card[name])] for name in ("champion", "challenger")]
        summary.show([["Model", "Right", "Automatic", "Right when automatic"], *rows])


def connect() -> Platform:
    require_extra("categorisation")
    return this_run.connect()


def _shares(accuracy: float, automatic_share: float, automatic_precision: float) -> list[str]:
    return [f"{accuracy:.1%}", f"{automatic_share:.1%}", f"{automatic_precision:.1%}" if automatic_share else ""]


if __name__ == "__main__":
    command.main(retrain, connect)
