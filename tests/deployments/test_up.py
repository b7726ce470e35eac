"""`brp up` as a whole: a real server, runner and automations, with moto and a stand-in for NZFMA."""

import httpx
import pytest
from prefect.events.schemas.automations import AutomationCore

from tests.support.files import MONDAY
from tests.support.nzfma import fixing
from tests.support.up import BRP, running
from tests.support.web import is_listening, wait_for

pytestmark = pytest.mark.slow


def test_two_failed_days_end_in_one_sns_message_and_one_day_or_easter_in_none(brp, nzfma, topic):
    """Good Friday and Easter Monday 2022 were 15 and 18 April."""
    nzfma.ingest("2022-04-14", fixing("2022-04-14")).succeeded()
    brp.set(now="2022-04-20T06:00:00Z")
    with running(brp.folder) as up:
        sender = up.client.read_deployment_by_name("send_alerts/local")
        up.client.pause_deployment(sender.id)  # So that only the automation can start it.

        for day in ("2022-04-15", "2022-04-18", "2022-04-19"):
            brp.set(now=f"{day}T06:00:00Z")
            for flow in ("bkbm_ingest", "carry_forward_monitor"):
                brp.process("-m", f"flows.{flow}").succeeded()
        assert (len(up.runs("carry_forward_monitor")) >= 3, brp.show("alerts"), topic.take()) == (True, [], [])

        for flow in ("bkbm_ingest", "carry_forward_monitor", "carry_forward_monitor"):
            assert up.finish(f"{flow}/local").is_completed()
        wait_for(lambda: brp.show("alerts")[0]["delivered_at"])
        assert [kind for kind, _ in topic.take()] == ["bkbm_carry_forward"]
        assert "AUTOMATION" in {run.created_by and run.created_by.type for run in up.runs("send_alerts")}


def test_dropped_files_reach_postgres_and_failures_alert_without_looping(brp, postgres, bus, aws):
    brp.set(alert_topic_arn="arn:aws:sns:ap-southeast-2:123456789012:absent")
    with running(brp.folder) as up:
        assert "paused: BRP_FX_SOURCES is not set" in up.output
        assert httpx.get(f"http://127.0.0.1:{up.port}/", follow_redirects=True).is_success
        up.client.pause_deployment(up.client.read_deployment_by_name("send_alerts/local").id)
        brp.process(BRP, "up", "--port", up.port + 1).failed("PREFECT_UNAVAILABLE")

        brp.file(MONDAY, "home/inbox/ecb/monday.csv")
        assert wait_for(bus.take)[0]["detail-type"] == "market_rates_updated"
        assert brp.delivered()["NZD/USD"] == "0.54479805"

        swaps = brp.file("jurisdiction,tenor,rate_date,rate\nNZ,2Y,2026-11-20,3\n")
        load = brp.process(BRP, "ingest", "table", swaps, "--dataset", "swap_curve", "--provider", "desk").succeeded()
        assert wait_for(bus.take)[0]["detail"]["rows_upserted"] == 1

        wait_for(lambda: not up.client.read_deployment_by_name("swap_writeback/local").paused)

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

        before = {each.id for each in [*up.client.read_deployments(), *up.client.read_automations()]}
        assert up.ctrl_c() == 0
        assert (is_listening(up.port), "Traceback" in up.output) == (False, False)
    with running(brp.folder) as again:
        assert {each.id for each in [*again.client.read_deployments(), *again.client.read_automations()]} == before
