"""Crowding, a database that restarts, and a disk that fills."""

import pytest

from brp.sources.request import LoadRequest
from tests.faults import processes
from tests.faults.injection import Fault, run_flow
from tests.fixtures.files import FRIDAY, MONDAY, ecb_csv

pytestmark = pytest.mark.slow


def loading(*files):
    return {"sources": [LoadRequest(source="ecb", files=files)]}


def test_eight_flows_at_once_store_each_rate_once_and_announce_each_commit_once(brp, postgres, bus):
    brp.set(platform_bus=bus.name)
    brp.swaps("NZ,1Y,2026-11-20,3", "NZ,2Y,2026-11-20,3.1").succeeded()
    brp.indices("NZ,,,,2026-Q2,100").succeeded()
    monday, friday = brp.file(MONDAY), brp.file(FRIDAY)
    flows = [("fx_writeback", loading(file)) for file in (monday, friday, monday)]
    flows += [
        ("ingest", loading(friday)),
        *((name, {}) for name in ["swap_writeback"] * 2 + ["property_writeback", "quality_monitor"]),
    ]
    running = [processes.start(*flow) for flow in flows]
    assert [processes.finish(process) for process in running] == [0] * 8
    assert (brp.sql("SELECT COUNT(*) FROM market_raw.fx_spot"), brp.delivered()["EUR/NZD"]) == ([(6,)], "2.00790000")
    events = bus.take()
    assert sorted(event["detail"]["refresh_id"] for event in events) == sorted(
        row["refresh_id"] for row in brp.show("events")
    )
    assert sorted(event["detail-type"] for event in events)[-2:] == ["property_index_updated", "swap_curve_updated"]
    assert len(events) in (3, 4)


@pytest.mark.parametrize("call", ["postgres: INSERT", "postgres: commit"])
def test_postgres_restarts_in_mid_run(brp, postgres, bus, call):
    run_flow("fx_writeback", loading(brp.file(FRIDAY)))
    run_flow("fx_writeback", loading(brp.file(ecb_csv("2026-11-23,1.09,2,1.65"))), counting := Fault("after", 10**6))
    bus.take()

    def restart():
        postgres.server.stop()
        postgres.server.start()

    fault = Fault(restart, next(n for n, each in enumerate(counting.calls, 1) if each.startswith(call)))
    assert run_flow("fx_writeback", loading(brp.file(MONDAY)), fault) is None
    assert fault.calls[fault.number - 1].startswith(call)
    assert [(event["detail"]["refresh_id"],) for event in bus.take()] == postgres(
        "SELECT DISTINCT refresh_id::text FROM payments.fx_rates"
    )
    assert brp.delivered()["EUR/NZD"] == "2.00790000"


@pytest.mark.parametrize("room", [1, 2_000, 20_000, 300_000])
def test_a_full_disk_loses_nothing_and_the_next_run_completes(brp, postgres, bus, room):
    """No file may be written past `room` bytes, which fails each write as a full disk does."""
    brp.writeback("ecb", brp.file(FRIDAY)).succeeded()
    monday = brp.file(MONDAY)
    status = processes.finish(processes.start("fx_writeback", loading(monday), largest_file=room))
    assert brp.sql("SELECT COUNT(*) FROM market.v_fx_spot_history") in ([(6,)], [(3,)] * (status != 0))
    assert status == processes.FAILED or room >= 20_000
    brp.writeback("ecb", monday).succeeded()
    assert (brp.delivered()["EUR/NZD"], len({event["detail"]["refresh_id"] for event in bus.take()})) == (
        "2.00790000",
        2,
    )
