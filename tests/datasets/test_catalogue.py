"""Everything that a dataset needs follows from its declaration."""

import pytest

from brp.checks.limits import Tolerances
from brp.datasets.catalogue import DATASETS
from brp.datasets.normalise import row_rules
from brp.warehouse import schema
from brp.warehouse.snowflake.objects import DYNAMIC_TABLES
from brp.warehouse.views import views
from expectations.suites import SUITES
from tests.fixtures.manual import page


@pytest.mark.parametrize("dataset", DATASETS.values(), ids=DATASETS)
def test_a_dataset_lacks_nothing(brp, dataset):
    name = dataset.name
    assert {f"market_raw.{name}", f"market_raw.held_{name}"} <= set(schema.tables())
    assert {dataset.view, f"market_raw.live_{name}"} <= views().keys()
    assert (name in SUITES, bool(row_rules(dataset))) == (True, True)
    assert Tolerances().limit(dataset, ["NZD"] * len(dataset.series_key), "any").size > 0
    assert dataset.view in {table.view for table in DYNAMIC_TABLES.values()}
    assert brp.show(dataset.command) == []
    assert brp.sql(f"SELECT stale_after, provider_id, source_version FROM {dataset.view}") == []
    assert (f"`{dataset.view}`" in page("contracts"), f"`{name}`" in page("sources")) == (True, True)


def test_government_yields_are_loaded_held_served_and_watched(brp):
    def load(*rows):
        return brp.table(*rows, header="country,term,date,Yield", dataset="government_yields").succeeded().out

    load("NZ,2Y,2026-11-10,3.25", "NZ,10Y,2026-11-10,4.58")
    assert "2 held" in load("NZ,2Y,2026-11-11,3.25", "NZ,10Y,2026-11-11,45.8")
    served = [(row["tenor_months"], row["rate"], row["is_stale"]) for row in brp.show("yields", "NZ")]
    assert served == [(24, "3.25000000", True), (120, "4.58000000", True)]
    brp.flow("quality_monitor")
    assert "government_yields" in {row["dataset"] for row in brp.show("breaks")}


@pytest.mark.slow
def test_government_yields_come_from_rbnz_s_closing_rates(brp, real_files):
    brp("ingest", "rbnz", *sorted(real_files.glob("rbnz/hb2*"))).succeeded()
    rates = {row["tenor"]: row["rate"] for row in brp.show("yields", "--on", "2025-07-24")}
    assert (rates["10Y"], brp.show("holds")) == ("4.58000000", [])


def test_importing_the_library_changes_nothing(brp):
    brp.file("BRP_FX_SOURCES=ecb\n", ".env")
    script = "import os; before = dict(os.environ); import brp, brp.bootstrap; print(before == dict(os.environ))"
    assert brp.process("-c", script).succeeded().out == "True\n"
    assert [path.name for path in brp.folder.iterdir()] == [".env"]
