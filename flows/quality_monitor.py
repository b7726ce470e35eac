"""Score every dataset, reconcile the consumers' tables, and raise a breach."""

from domain.delivery.catalogue import MIRRORS
from domain.rows import as_text, counted
from flows.support import engine
from flows.support.summary import summarised
from tasks.monitoring import compare_providers, reconcile, record_findings
from tasks.ordering import check_order
from tasks.scoring import score
from tasks.setup import connect


@engine.platform_flow(timeout_minutes=30, needs=["payments_dsn", "alert_topic_arn"])
def quality_monitor() -> None:
    """Score every dataset, compare the consumers' tables with the warehouse, and alert on a breach or a new break."""
    with summarised() as summary:
        platform = connect(needs=["payments_dsn", "alert_topic_arn"])
        with summary.going_on():
            check_order(platform)
        scores, surveys = score(platform), [compare_providers(platform)]
        for mirror in MIRRORS.values():
            if not platform.settings.missing(f"{mirror.database}_dsn"):
                with summary.going_on():  # A database that is down must not stop the scores.
                    surveys.append(reconcile(platform, mirror))
        rows, alerts = record_findings(platform, scores, surveys)

        for each in scores:
            summary.add(*(f"{each.dataset} fails: {r.name} ({r.detail})" for r in each.results if not r.passed))
        summary.add(*(f"{each.place}: {counted(len(each.breaks), 'break')}" for each in surveys if each.breaks))
        summary.add(*alerts)
        table = [["Dataset", "Score", "Checks", "Status"]]
        for row in rows:
            status = "HALT" if row["halt_required"] else "ok" if row["total_checks"] else "not in use"
            checks = f"{row['passing_checks']} of {row['total_checks']}" if row["total_checks"] else ""
            table.append([row["dataset"], as_text(row["quality_score"]) if checks else "", checks, status])
        summary.show(table)


if __name__ == "__main__":
    engine.main(quality_monitor)
