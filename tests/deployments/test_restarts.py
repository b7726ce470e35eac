"""A real server, and a worker from the Dockerfile's own command, each restarted in turn."""

import json
import os
import re
import signal
import subprocess
import sys
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter

from tests.fixtures.manual import ROOT
from tests.fixtures.servers import child_running
from tests.fixtures.web import free_port, is_listening, wait_for
from tests.ticks.samples import as_json, counts, fx

pytestmark = pytest.mark.slow
BIN = Path(sys.executable).parent
START = json.loads(re.search("^CMD (.*)", (ROOT / "infra/Dockerfile").read_text(), re.MULTILINE)[1])
SLIPS = ("AUD/USD", "EUR/USD", "GBP/USD")


class Service:
    """A command that is killed with all of its processes, as it would be in a container."""

    def __init__(self, log, program, *arguments):
        self.log, self.command = log, [BIN / program, *arguments]
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, start_new_session=True)

    def kill(self):
        if self.process.poll() is None:
            if consumer := child_running(self.process.pid, "deployments.continuous"):
                os.kill(consumer, signal.SIGKILL)
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@pytest.fixture
def server(brp):
    port = free_port()
    os.environ |= {"PREFECT_HOME": str(brp.folder / "prefect"), "PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    service = Service(brp.folder / "server.log", "prefect", "server", "start", "--no-ui", "--port", str(port))
    service.port, service.client = port, SyncPrefectClient(os.environ["PREFECT_API_URL"])
    try:
        wait_for(lambda: is_listening(port), 240)
        yield service
    finally:
        service.kill()


def test_fx_ticks_and_alerts_resume_after_each_restart_with_no_false_alert(brp, bank, server, kafka, postgres, web):
    topic, rounds = kafka.topic(), count()
    brp.set(kafka_fx_topic=topic, kafka_bond_topic=kafka.topic(), kafka_tls="off", iceberg_catalog="local")
    brp.file(f'[vendor]\ndataset = "fx_spot"\nurl = "{web.url}"\n', "providers.toml")
    brp.file("BRP_PROVIDERS=providers.toml\nBRP_FX_SOURCES=vendor\n", ".env")
    web.answers = [f"pair,rate,timestamp\nNZD/USD,0.55,{datetime.now(UTC).isoformat()}\n"]
    brp.process(BIN / "brp", "deploy", "--env", "uat").succeeded()
    main_job = server.client.read_deployment_by_name("fx_writeback/uat-fx_writeback").id
    server.client.pause_deployment(main_job)  # So that no scheduled run is cut short by the kill below.
    server.client.pause_deployment(server.client.read_deployment_by_name("send_alerts/uat-send_alerts").id)

    def runs(flow=None):
        found = server.client.read_flow_runs(flow_filter=flow and FlowFilter(name={"any_": [flow]}))
        return sorted((run for run in found if not run.state.is_scheduled()), key=lambda run: run.created)

    def everything_works():
        number, now = next(rounds), datetime.now(UTC)
        rows = f"NZD/USD,0.55{number},{now.isoformat()}\n{SLIPS[number]},100,{now.isoformat()}\n"
        web.answers = [f"pair,rate,timestamp\n{rows}"]
        kafka.send(topic, [as_json(fx(timestamp=round(now.timestamp() * 1000)))])
        server.client.create_flow_run_from_deployment(main_job)
        wait_for(lambda: postgres(f"SELECT 1 FROM payments.fx_rates WHERE mid_rate = 0.55{number}"), 240)
        wait_for(lambda: any(SLIPS[number] in text for _, text in bank.topic.take()), 240)
        wait_for(lambda: counts(brp)[0] == number + 1, 240)
        wait_for(lambda: sum(not run.state.is_final() for run in runs()) == 1)

    worker = Service(brp.folder / "worker.log", *START, "--limit", "1")
    try:
        everything_works()

        worker.kill()
        worker.start()
        everything_works()
        assert [run.state.name for run in runs("tick_ingest")] == ["Cancelled", "Running"]

        server.kill()
        server.start()
        wait_for(lambda: is_listening(server.port), 240)
        everything_works()

        worker.process.terminate()
        assert worker.process.wait(90) == 0
        assert [run.state.name for run in runs("tick_ingest")] == ["Cancelled", "Completed"]
        assert runs("swap_writeback") == []
        assert "run_failed" not in {alert["kind"] for alert in brp.show("alerts")}
    finally:
        worker.kill()
        print(worker.log.read_text())
