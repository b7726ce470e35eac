"""Score every dataset, reconcile the consumers' tables, and raise a breach."""

from prefect import flow

from brp.bootstrap import Platform, bootstrap
from brp.core.text import counted
from brp.delivery.fx_rates import FX_RATES
from brp.outbox.alerts import describe_alerts
from brp.quality.scoring import score_table
from brp.sample import or_sample
from flows.runtime import command, this_run
from flows.runtime.loads import under_policy
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server
from tasks.monitoring import compare_providers, publish_data_docs, reconcile, record_findings, score


@on_guarded_server
@flow(name="quality_monitor", flow_run_name=this_run.run_name, timeout_seconds=30 * 60, persist_result=False)
def quality_monitor() -> None:
    """Score every dataset, compare the consumers' tables with the warehouse, and alert on a breach or a new break."""
    with summarised() as summary:
        platform = under_policy(or_sample(connect()), summary)
        warehouse = platform.warehouse
        scores = score(warehouse, platform.settings, platform.stored_context())
        surveys = [compare_providers(warehouse, platform.now())]
        for mirror in platform.mirrors.values():
            if not platform.settings.missing(f"{mirror.database}_dsn"):
                with summary.going_on():  # A database that is down must not stop the scores.
                    if survey := reconcile(platform.route(mirror)):
                        surveys.append(survey)
                    else:
                        summary.add(f"{mirror.table} was not compared, since a write-back is on its way")
        findings = record_findings(warehouse, scores, surveys, platform.alert_destinations, platform.now())

        for each in scores:
            failed = [result for result in each.results if not result.passed]
            summary.add(*(f"{each.dataset} fails the check that {result.name} ({result.detail})" for result in failed))
        summary.add(*(f"{each.place}: {counted(len(each.breaks), 'break')}" for each in surveys if each.breaks))
        summary.add(*describe_alerts(findings.alerts))
        summary.show(score_table(findings.scores))
        if platform.settings.data_docs_bucket:
            summary.add(f"The Data Docs are at {publish_data_docs(platform.settings, platform.aws)}")


def connect() -> Platform:
    databases = {mirror.database for mirror in bootstrap().mirrors.values()}
    return this_run.connect(f"{FX_RATES.database}_dsn", "alert_topic_arn", databases=databases)


if __name__ == "__main__":
    command.main(quality_monitor, connect)
