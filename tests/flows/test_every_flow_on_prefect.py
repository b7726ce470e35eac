"""Each flow's main path on Prefect's engine, with a warehouse that is busy the first time that a task asks for it."""

import duckdb
import pytest
from prefect.context import TaskRunContext

from brp.core.errors import Code, TransientError
from brp.sources.request import LoadRequest
from brp.warehouse.embedded import DuckDBWarehouse
from tests.fixtures.files import MONDAY
from tests.fixtures.manual import blocks
from tests.fixtures.nzfma import fixing

pytestmark = pytest.mark.slow


@pytest.fixture
def run(brp, prefect, monkeypatch):
    """Runs a flow, and checks that Prefect made a second attempt at the task that failed."""

    def run(flow, **parameters):
        attempts = []

        def busy_once(opening):
            def open_(*arguments, **options):
                if task := TaskRunContext.get():
                    attempts.append(task.task_run.run_count)
                    if len(attempts) == 1:
                        raise TransientError(Code.WAREHOUSE_BUSY, "injected")
                return opening(*arguments, **options)

            return open_

        with monkeypatch.context() as patch:
            for name in ("reading", "writing"):
                patch.setattr(DuckDBWarehouse, name, busy_once(getattr(DuckDBWarehouse, name)))
            result = brp.flow(flow, engine=True, **parameters).succeeded()
        assert attempts[:2] == [1, 2]
        return result.out

    return run


def test_loading_writing_back_and_monitoring(brp, run):
    run("ingest", sources=[LoadRequest(source="ecb", files=[brp.file(MONDAY)])])
    run("fx_writeback")
    assert brp.delivered()["NZD/USD"] == "0.54479805"
    run("quality_monitor")
    assert "fx_spot" in {row["dataset"] for row in brp.show("quality")}


def test_the_other_write_backs(brp, run):
    brp.swaps("NZ,2Y,2026-11-20,3").succeeded()
    brp.indices("NZ,,,,2026-Q2,150").succeeded()
    with duckdb.connect(brp.folder / "home/warehouse.duckdb") as connection:
        connection.execute(blocks("write-backs", "sql")[0])
    brp.set(writebacks=brp.file(blocks("write-backs", "toml")[0]))
    said = [run("swap_writeback"), run("property_writeback"), run("writeback", name="transfer_prices")]
    assert ["Wrote 1 row" in each for each in said] == [True] * 3


def test_bkbm_and_alerts(brp, run, nzfma, topic):
    brp.set(now="2026-11-23T05:00:00Z")
    nzfma["2026-11-23"] = fixing("2026-11-23")
    run("bkbm_ingest")
    run("carry_forward_monitor")
    assert {row["quality_flag"] for row in brp.show("benchmarks")} == {"PUBLISHED"}
    brp.table("NZD,USD,5.5,2026-11-20").succeeded()
    run("send_alerts")
    assert len(topic.take()) == 1


def test_categorising_and_retraining(brp, prefect, run):
    postings = "posting_id,customer_id,description,amount,posted_at,country\np1,c1,CALTEX,10,2026-11-23T03:00Z,NZ\n"
    brp("categories", "post", brp.file(postings)).succeeded()
    assert "1 posting" in brp.flow("categorise", engine=True).succeeded().out
    run("retrain")


def test_tick_maintenance(brp, prefect):
    brp("ticks", "replay", brp.file(blocks("ticks", "json")[0])).succeeded()
    assert "fx" in brp.flow("tick_maintenance", engine=True).succeeded().out
