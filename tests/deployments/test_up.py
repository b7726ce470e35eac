"""`brp up` as a whole: a real server, runner and automations, with moto and a stand-in for NZFMA."""

import os
import shutil
import signal
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from prefect.events.schemas.automations import AutomationCore

from tests.fixtures.files import MONDAY
from tests.fixtures.nzfma import fixing
from tests.fixtures.servers import assert_guarded, child_running, command_lines, mode
from tests.fixtures.up import BRP, running
from tests.fixtures.web import is_listening, wait_for

pytestmark = pytest.mark.slow


def started_by(up, automation):
    """The runs of the sender that an automation has started."""
    return [run for run in up.runs("send_alerts") if run.created_by and automation in run.created_by.display_value]


def test_an_automation_alerts_once_on_two_missed_days_and_not_on_one_or_on_easter(brp, nzfma, topic, hook):
    """Good Friday and Easter Monday 2022 were 15 and 18 April."""
    nzfma.ingest("2022-04-14", fixing("2022-04-14")).succeeded()
    brp.set(now="2022-04-20T06:00:00Z", unmonitored="benchmark_rates")
    with running(brp.folder) as up:
        sender = up.client.read_deployment_by_name("send_alerts/local-send_alerts")
        up.client.pause_deployment(sender.id)  # So that only an automation can start it.

        for day in ("2022-04-18", "2022-04-19"):
            brp.set(now=f"{day}T06:00:00Z")
            for flow in ("bkbm_ingest", "carry_forward_monitor"):
                brp.process("-m", f"flows.{flow}").succeeded()
        assert (started_by(up, "BKBM"), brp.show("alerts"), topic.take(), hook.take()) == ([], [], [], [])

        assert up.finish("bkbm_ingest/local-bkbm_ingest").is_completed()
        wait_for(lambda: [run for run in started_by(up, "BKBM is missing") if run.state.is_completed()])
        assert [[kind for kind, _ in each.take()] for each in (topic, hook)] == [["bkbm_carry_forward"]] * 2

        assert up.finish("carry_forward_monitor/local-carry_forward_monitor").is_completed()
        wait_for(lambda: [run.state.is_completed() for run in started_by(up, "BKBM is missing")] == [True, True])
        assert (len(brp.show("alerts")), topic.take(), hook.take()) == (1, [], [])


def test_an_automation_alerts_once_when_the_check_of_bkbm_has_not_run_and_goes_on_watching(brp, nzfma, hook):
    nzfma["2022-04-14"] = fixing("2022-04-14")
    brp.set(now="2022-04-14T06:00:00Z", unmonitored="benchmark_rates")
    with running(brp.folder) as up:
        (watch,) = up.client.read_automations_by_name("brp local: alert when the BKBM check has not run")
        sooner = watch.model_dump(include={"name", "trigger", "actions"})
        sooner["trigger"]["within"] = 10
        up.client.update_automation(
            watch.id, AutomationCore(**AutomationCore(**sooner).model_dump(exclude={"owner_resource"}))
        )
        assert up.finish("bkbm_ingest/local-bkbm_ingest").is_completed()
        wait_for(lambda: sum(run.state.is_completed() for run in started_by(up, "has not run")) >= 2)
    assert [kind for kind, _ in hook.take()] == ["bkbm_unchecked"]


def test_a_rate_that_was_loaded_before_it_started_is_delivered_with_no_schedule(brp):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    with running(brp.folder) as up:
        wait_for(lambda: [run for run in up.runs("fx_writeback") if run.state.is_completed()])
    assert brp.delivered()["NZD/USD"] == "0.55000000"


def test_dropped_files_reach_postgres_and_failures_alert_without_looping(brp, postgres, bus, aws):
    brp.set(alert_topic_arn="arn:aws:sns:ap-southeast-2:123456789012:absent")
    with running(brp.folder) as up:
        assert "only on demand: BRP_FX_SOURCES is not set" in up.output
        assert httpx.get(f"http://127.0.0.1:{up.port}/", follow_redirects=True).is_success
        assert_guarded(up.port, up.password)
        assert (mode(brp.folder / "home"), mode(up.password_file)) == (0o700, 0o600)
        assert f"To log in, paste the line in {up.password_file}" in up.output
        up.client.pause_deployment(up.client.read_deployment_by_name("send_alerts/local-send_alerts").id)
        brp.process(BRP, "up", "--port", up.port + 1).failed("PREFECT_UNAVAILABLE")

        brp.file(MONDAY, "home/inbox/ecb/monday.csv")
        assert wait_for(bus.take)[0]["detail-type"] == "market_rates_updated"
        assert brp.delivered()["NZD/USD"] == "0.54479805"
        assert [bool(run.parent_task_run_id) for run in up.runs("fx_writeback")] == [True]
        assert wait_for(lambda: [run for run in up.runs("quality_monitor") if run.state.is_completed()])

        # A person's own slip is for them to see, and pages nobody.
        brp.process(BRP, "ingest", "ecb", "absent.csv").failed("FILE_UNREADABLE")

        swaps = brp.file("jurisdiction,tenor,rate_date,rate\nNZ,2Y,2026-11-20,3\n")
        load = brp.process(BRP, "ingest", "table", swaps, "--dataset", "swap_curve", "--provider", "desk").succeeded()
        assert wait_for(bus.take)[0]["detail"]["rows_upserted"] == 1
        assert [run.created_by for run in up.runs("swap_writeback")] == [None]  # No automation was needed.

        wait_for(lambda: up.client.read_deployment_by_name("swap_writeback/local-swap_writeback").schedules)

        # The write-back that the retraction starts is left with nothing, and fails; then so does the sender.
        brp.process(BRP, "retract", load.run_id, "--reason", "wrong").succeeded()
        assert wait_for(bus.take)[0]["detail"]["rows_removed"] == 1
        assert "NOTHING_TO_WRITE" in wait_for(lambda: brp.show("alerts"))[0]["message"]
        wait_for(lambda: all(run.state.is_failed() for run in up.runs("send_alerts")))
        assert up.finish("ingest/local-inbox").is_completed()
        assert len([run for run in up.runs("send_alerts") if not run.auto_scheduled]) == 1

        (silence,) = up.client.read_automations_by_name("brp local: alert when FX goes silent")
        hurried = silence.model_dump(exclude={"id", "owner_resource"}) | {"enabled": True}
        hurried["trigger"]["within"], hurried["actions"][0]["parameters"]["silent_flow"] = 10, "bkbm_ingest"
        up.client.update_automation(silence.id, AutomationCore.model_validate(hurried))
        wait_for(lambda: brp.show("alerts")[0]["kind"] == "writeback_silent")
        up.client.pause_automation(silence.id)
        wait_for(lambda: all(run.state.is_final() for run in up.runs("send_alerts")))

        before = {each.id for each in [*up.client.read_deployments(), *up.client.read_automations()]}
        assert up.password not in command_lines()
        assert up.ctrl_c() == 0
        assert (is_listening(up.port), "Traceback" in up.output) == (False, False)
        files = [up.log, *(brp.folder / "home").rglob("*")]
        assert [file for file in files if file.is_file() and up.password.encode() in file.read_bytes()] == []
    with running(brp.folder) as again:
        assert again.password != up.password
        assert {each.id for each in [*again.client.read_deployments(), *again.client.read_automations()]} == before


def test_no_form_is_refused_and_a_change_gets_through_when_the_warm_process_cannot(brp, postgres, bus):
    with running(brp.folder) as up:
        inbox = up.client.read_deployment_by_name("ingest/local-inbox").id
        tomorrow = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2100-01-01T00:00:00Z"}}
        with httpx.Client(auth=tuple(up.password.split(":")), timeout=60) as browser, ThreadPoolExecutor(4) as pool:

            def submit(_):
                return browser.post(f"{up.url}/deployments/{inbox}/create_flow_run", json={"state": tomorrow})

            assert {reply.status_code for reply in pool.map(submit, range(200))} == {201}

        wait_for(lambda: [run for run in up.runs("quality_monitor") if run.state.is_final()])
        (backstop,) = up.client.read_automations_by_name("brp local: write back fx_spot that was left")
        hurried = backstop.model_dump(exclude={"id", "owner_resource"})
        hurried["trigger"]["within"] = 10
        up.client.update_automation(backstop.id, AutomationCore.model_validate(hurried))
        warm = child_running(up.process.pid, "deployments.warm")
        os.kill(warm, signal.SIGSTOP)
        try:
            brp.process(BRP, "ingest", "ecb", brp.file(MONDAY)).succeeded()
            wait_for(bus.take)
        finally:
            os.kill(warm, signal.SIGKILL)
        assert [run.created_by.type for run in up.runs("fx_writeback")] == ["AUTOMATION"]
        wait_for(lambda: child_running(up.process.pid, "deployments.warm --again"))


AS_ANOTHER_ACCOUNT = """
import os, sys
import httpx

home = os.environ["BRP_HOME"]
os.environ["BRP_HOME"] += "-unused"
from flows.runtime.environment import prepare_for_prefect
os.environ["BRP_HOME"] = home

client = httpx.Client()  # Before the interpreter's own files may be out of reach.
client.get(sys.argv[2])
os.setgroups([int(sys.argv[1])]), os.setgid(54321), os.setuid(54321)
prepare_for_prefect()
if password := os.environ.get("PREFECT_API_AUTH_STRING"):
    print(client.get(os.environ["PREFECT_API_URL"] + "/hello", auth=tuple(password.split(":"))).status_code)
"""


@pytest.fixture
def group_home(brp):
    """Make the home that the manual describes for a group, in a place that other accounts can reach."""
    home, umask = Path(tempfile.mkdtemp(prefix="brp-group-")), os.umask(0o007)
    if os.geteuid() == 0:
        os.chown(home, -1, 54320)
    home.chmod(0o2770)
    brp.set(home=home)
    yield home
    os.umask(umask)
    shutil.rmtree(home)


def test_a_group_shares_it_and_after_kill_9_it_starts_again_and_prunes_old_runs(brp, group_home, web):
    with running(brp.folder) as up:
        assert (mode(group_home), mode(up.password_file)) == (0o2770, 0o640)
        assert mode(group_home / "prefect/prefect.db") == 0o660
        if os.geteuid() == 0:  # Only root can be another account.
            for group, output in ((54320, "200\n"), (54321, "")):
                assert brp.process("-c", AS_ANOTHER_ACCOUNT, group, f"{up.url}/health").succeeded().out == output

        # A program that imported Prefect first finds the server too, and does not go through its proxy.
        os.environ |= {"HOME": str(brp.folder), "http_proxy": web.url}
        brp.process("-c", "import prefect; from flows.send_alerts import send_alerts; send_alerts()").succeeded()
        del os.environ["http_proxy"]
        assert ([run.state.is_completed() for run in up.runs("send_alerts")], web.requests) == ([True], [])

        # Another home does not know the password.
        brp.set(home=brp.folder / "other")
        os.environ["PREFECT_API_URL"] = up.url
        assert "refuses the login" in brp.process("-m", "flows.send_alerts").failed("PREFECT_UNAVAILABLE").err
        brp.set(home=group_home)
        del os.environ["PREFECT_API_URL"]

        (old,) = up.runs("send_alerts")
        with closing(sqlite3.connect(group_home / "prefect/prefect.db", timeout=60)) as database, database:
            database.execute("UPDATE flow_run SET end_time = datetime('now', '-31 days') WHERE id = ?", [str(old.id)])
        up.process.kill()
        up.process.wait()
    with running(brp.folder, up.port) as again:
        assert again.finish("send_alerts/local-send_alerts").is_completed()
        wait_for(lambda: [run.id != old.id for run in again.runs("send_alerts")] == [True])
