"""The flows on a real Prefect server."""

import os

import pytest
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter, LogFilter
from prefect.client.schemas.sorting import FlowRunSort

from blocks.saved import ConsumerDatabase
from brp.sources.request import LoadRequest
from tests.fixtures.files import MONDAY
from tests.fixtures.web import free_port, wait_for


def last_run(prefect):
    return prefect.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)[0]


def finished_tasks(prefect, count):
    def read():
        tasks = prefect.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [last_run(prefect).id]}))
        done = [task for task in tasks if task.state and task.state.is_final()]
        return len(done) == count and sorted(done, key=lambda task: task.start_time)

    return [(task.name.rpartition("-")[0], task.run_count) for task in wait_for(read)]


def artifact(prefect):
    summaries = ArtifactFilter(flow_run_id={"any_": [last_run(prefect).id]}, type={"any_": ["markdown"]})
    (found,) = prefect.read_artifacts(artifact_filter=summaries)
    return found.data


@pytest.mark.slow
def test_the_flow_is_made_of_retried_tasks_and_leaves_its_summary(brp, prefect, web):
    web.answers = [(503, ""), MONDAY]
    brp.set(fx_sources="ecb", ecb_url=web.url)
    brp.writeback(engine=True).succeeded()
    later = ["normalise", "validate", "store", "read_served", "validate_served", "upsert", "emit", "raise_alerts"]
    assert finished_tasks(prefect, 9) == [("fetch", 2), *((name, 1) for name in later)]
    assert "| NZD/USD | 0.54479805 |" in artifact(prefect)


def test_a_final_error_is_not_retried_and_fails_the_run(brp, prefect):
    brp.flow("ingest", engine=True, sources=[LoadRequest(source="ecb", files=["<b>absent</b>"])]).failed(
        "FILE_UNREADABLE"
    )
    assert (last_run(prefect).state.is_failed(), last_run(prefect).name[:13]) == (True, "ingest ecb 20")
    assert finished_tasks(prefect, 1) == [("fetch", 1)]
    assert r"\<b\>absent" in artifact(prefect)


def test_the_log_has_what_was_done_and_a_named_failure_without_a_traceback(brp, prefect):
    brp.writeback("ecb", brp.file(MONDAY), "absent.csv", engine=True).failed("FILE_UNREADABLE")

    def read():
        logs = prefect.read_logs(LogFilter(flow_run_id={"any_": [last_run(prefect).id]}))
        text = "\n".join(f"{log.level} {log.message}" for log in logs)
        return "Flow run encountered" in text and text

    text = wait_for(read)
    assert all(part in text for part in ("20 Wrote 11 rows", "0.54479805", "40 FILE_UNREADABLE: "))
    assert not any(part in text for part in ("Traceback", "Completed()", "<Code."))


@pytest.mark.slow
def test_a_saved_block_serves_its_own_environment_only(brp, prefect, postgres):
    brp.set(payments_dsn=None)
    for env, rows in (("prod", 0), ("local", 11)):
        ConsumerDatabase(dsn=postgres.dsn).save(f"brp-{env}-payments")
        try:
            brp.writeback("ecb", brp.file(MONDAY), engine=True).succeeded()
        finally:
            ConsumerDatabase.delete(f"brp-{env}-payments")
        assert postgres("SELECT COUNT(*) FROM payments.fx_rates") == [(rows,)]


@pytest.mark.slow
def test_the_command_writes_to_postgres_and_the_bus(brp, prefect, postgres, bus):
    result = brp.process("-m", "flows.fx_writeback", "--source", "ecb", brp.file(MONDAY)).succeeded()
    assert (result.err, len(bus.take()), brp.delivered()["NZD/USD"]) == ("", 1, "0.54479805")


@pytest.mark.slow
def test_wrong_usage_exits_2_and_a_dead_server_1(brp):
    os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{free_port()}/api"
    brp.process("-m", "flows.fx_writeback", "--source", "nobody").failed("USAGE", 2)
    brp.process("-m", "flows.fx_writeback").failed("PREFECT_UNAVAILABLE")


PREFECT_FIRST = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("network")
        raise RuntimeError("nothing may be sent")

sys.addaudithook(refuse)
import prefect
from brp.core.errors import PlatformError
from flows.fx_writeback import fx_writeback

for start in (fx_writeback, fx_writeback.with_options(retries=1)):
    try:
        start()
    except PlatformError as error:
        print(error.code.name)
"""


@pytest.mark.slow
def test_local_refuses_the_remote_server_of_a_profile_that_prefect_has_already_read(brp):
    brp.file(
        'active = "work"\n[profiles.work]\nPREFECT_API_URL = "https://work.invalid/api"\n', ".prefect/profiles.toml"
    )
    os.environ["HOME"] = str(brp.folder)
    del os.environ["PREFECT_HOME"]
    assert brp.process("-c", PREFECT_FIRST).succeeded().out.split() == ["ENV_UNSAFE"] * 2
