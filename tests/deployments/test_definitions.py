import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.server.events.schemas.automations import EventTrigger
from prefect.server.events.schemas.events import ReceivedEvent
from prefect.server.schemas.schedules import CronSchedule
from prefect.settings import get_current_settings
from prefect.states import Pending, Running, Scheduled

from brp.bootstrap import bootstrap
from brp.core.errors import PlatformError
from deployments.automations import apply_automations, automations
from deployments.schedules import definitions
from deployments.supervisor import end_leftovers, tidy_runs


def by_title():
    return {definition.title: definition for definition in definitions(bootstrap())}


def test_a_flow_is_off_until_what_it_needs_is_there(brp):
    assert [title for title, definition in by_title().items() if not definition.lacks] == [
        "ingest inbox",
        "quality_monitor",
    ]
    brp.swaps("NZ,2Y,2026-11-20,3").succeeded()
    brp.set(fx_sources="ecb", ingest_sources="rba-f1", nzfma_url="http://127.0.0.1:9")
    assert [title for title, definition in by_title().items() if definition.lacks] == [
        "property_writeback",
        "tick_ingest",
        "tick_maintenance",
        "categorise",
        "retrain",
        "send_alerts",
    ]
    assert by_title()["ingest rba-f1"].deployment("local").parameters == {"sources": [{"source": "rba-f1"}]}


def test_a_source_can_have_a_schedule_of_its_own(brp, acme):
    acme('url = "URL/latest"\ntimezone = "Pacific/Auckland"\nschedule = "*/10 7-18 * * 1-5"')
    brp.set(fx_sources="acme,ecb,rba", source_schedules="ecb=30 16,17 * * 1-5; rba-f1=0 9 * * * Australia/Sydney")
    found = by_title()
    assert {name: found[f"ingest {name}"].when for name in ("acme", "ecb", "rba-f1")} == {
        "acme": "*/10 7-18 * * 1-5, in Pacific/Auckland",
        "ecb": "30 16,17 * * 1-5, in Europe/Berlin",
        "rba-f1": "0 9 * * *, in Australia/Sydney",
    }
    assert found["fx_writeback"].deployment("local").parameters == {"sources": [{"source": "rba"}]}


def test_a_source_that_cannot_be_downloaded_is_refused_at_the_start(brp):
    brp.set(ingest_sources="rbnz")
    with pytest.raises(PlatformError, match=r"BRP_INGEST_SOURCES.*BRP_RBNZ_URL"):
        by_title()


def test_bkbm_is_fetched_at_half_past_five_in_summer_and_winter():
    schedule = by_title()["bkbm_ingest"].schedule
    cron = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    runs = cron._get_dates_generator(n=2, start=datetime(2026, 4, 3, tzinfo=UTC))
    assert [f"{run.astimezone(UTC):%a %H:%M}" for run in runs] == ["Fri 04:30", "Mon 05:30"]


def wanted(paused=()):
    flows = {definition.flow.name: uuid4() for definition in by_title().values()}
    return {each.name.partition(": ")[2]: each for each in automations("local", flows, paused)}


def covers(automation, flow, state, env="local"):
    related = [
        {"prefect.resource.id": "prefect.flow.1", "prefect.resource.role": "flow", "prefect.resource.name": flow},
        {"prefect.resource.id": f"prefect.tag.brp:{env}", "prefect.resource.role": "tag"},
    ]
    resource = {"prefect.resource.id": "prefect.flow-run.1"}
    event = ReceivedEvent(
        id=uuid4(), occurred=datetime.now(UTC), event=f"prefect.flow-run.{state}", resource=resource, related=related
    )
    return EventTrigger.model_validate(automation.trigger.model_dump()).covers(event)


def test_failed_crashed_and_timed_out_runs_alert_but_not_the_sender_s_or_another_environment_s():
    failure = wanted()["alert on a failed run"]
    assert all(covers(failure, "bkbm_ingest", state) for state in ("Failed", "Crashed", "TimedOut"))
    assert not covers(failure, "bkbm_ingest", "Completed")
    assert not covers(failure, "send_alerts", "Failed")
    assert not covers(failure, "bkbm_ingest", "Failed", env="prod")


def test_silence_is_watched_only_while_fx_is_scheduled():
    silence = wanted()["alert when FX goes silent"]
    assert (silence.trigger.posture.value, silence.trigger.within) == ("Proactive", timedelta(minutes=15))
    assert (covers(silence, "fx_writeback", "Completed"), covers(silence, "ingest", "Completed")) == (True, False)
    assert (silence.enabled, wanted(["fx_writeback"])["alert when FX goes silent"].enabled) == (True, False)


@pytest.mark.slow
def test_applying_automations_again_updates_them_and_removes_what_is_gone(prefect):
    everything = list(wanted().values())
    try:
        apply_automations("local", everything)
        first = {automation.name: automation.id for automation in prefect.read_automations()}
        apply_automations("local", everything[1:])
        del first[everything[0].name]
        assert {automation.name: automation.id for automation in prefect.read_automations()} == first
    finally:
        apply_automations("local", [])


def test_a_write_back_with_a_bus_and_no_database_is_off_with_that_reason(brp):
    brp.swaps("NZ,2Y,2026-11-20,3").succeeded()
    brp.set(event_bus="rates")
    assert by_title()["swap_writeback"].lacks == "BRP_EVENT_BUS is set, and BRP_CREDIT_DSN is not"


@pytest.mark.slow
def test_a_run_left_by_a_power_cut_is_crashed_and_gives_its_place_up(prefect):
    deployment = prefect.read_deployment(by_title()["send_alerts"].deployment("cut").apply())
    left, waiting = (prefect.create_flow_run_from_deployment(deployment.id) for _ in range(2))
    prefect.set_flow_run_state(left.id, Running(), force=True)
    taken = GlobalConcurrencyLimitUpdate(active_slots=1)  # With no lease, as after the server's restart.
    prefect.update_global_concurrency_limit(deployment.global_concurrency_limit.name, taken)
    end_leftovers("cut")
    assert prefect.read_flow_run(left.id).state.is_crashed()
    assert prefect.set_flow_run_state(waiting.id, Pending()).state.is_pending()
    prefect.delete_deployment(deployment.id)


@pytest.mark.slow
def test_late_runs_collapse_into_one_but_a_person_s_stays(prefect):
    deployment = by_title()["send_alerts"].deployment("late").apply()

    def late(minutes):
        state = Scheduled(scheduled_time=datetime.now(UTC) - timedelta(minutes=minutes))
        return prefect.create_flow_run_from_deployment(deployment, state=state).id

    _by_hand, *by_schedule = runs = [late(minutes) for minutes in (20, 15, 10, 5)]
    with closing(sqlite3.connect(get_current_settings().home / "prefect.db", timeout=60)) as database, database:
        database.executemany("UPDATE flow_run SET auto_scheduled = 1 WHERE id = ?", [[str(id_)] for id_ in by_schedule])
    tidy_runs("late")
    assert [prefect.read_flow_run(run).state.is_cancelled() for run in runs] == [False, True, True, False]
    prefect.delete_deployment(deployment)


def test_only_what_can_run_is_registered_and_each_has_its_own_name_and_a_description():
    deployments = [each.deployment("local") for each in by_title().values() if each.is_registered]
    assert {each.name: len(each.schedules) for each in deployments} == {
        "local-fx_writeback": 0,
        "local-inbox": 1,
        "local-swap_writeback": 0,
        "local-property_writeback": 0,
        "local-quality_monitor": 1,
        "local-send_alerts": 0,
    }
    assert "only on demand: BRP_FX_SOURCES is not set" in deployments[0].description
    assert all(each.description for each in wanted().values())


def test_the_form_offers_choices_and_hides_what_only_automations_pass(acme):
    acme()
    form = by_title()["fx_writeback"].deployment("local")._parameter_openapi_schema
    fields = form.definitions["LoadRequest"]["properties"]
    assert (list(form.properties), {"acme", "ecb", "table"} <= {*fields["source"]["enum"]}) == (["sources"], True)
    assert "swap_curve" in fields["dataset"]["anyOf"][0]["enum"]
