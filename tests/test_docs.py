"""The manual's lists and examples are true."""

import json
import re
import runpy

from brp.core import parameter_store
from brp.core.settings import Settings
from brp.core.telemetry import METRICS
from brp.delivery.declared import Declaration
from brp.sources.endpoint import presets
from brp.sources.mapping import ProviderMapping
from deployments.deploy import outputs
from tests.fixtures.aws import check_schema
from tests.fixtures.manual import ROOT, blocks, page


def test_the_generated_tables_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "scripts/reference"))["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "Run scripts/reference."


def test_every_mapping_key_and_preset_is_described():
    assert [name for name in ProviderMapping.model_fields if not re.search(f"`{name}[` ]", page("sources"))] == []
    assert [name for name in presets() if f"`{name}`" not in page("sources")] == []
    assert [name for name in Declaration.model_fields if f"`{name}`" not in page("write-backs")] == []


def test_the_worked_mapping_loads_as_described(brp):
    brp.set(providers=brp.file(blocks("sources", "toml")[0]))
    brp("ingest", "acme", brp.file(blocks("sources", "csv")[1])).succeeded()
    assert brp.rate("JPY/NZD") == "0.01150000"


def test_the_example_event_fits_its_schema():
    check_schema("market_rates_updated", json.loads(blocks("contracts", "json")[0]))


def test_links_lead_somewhere():
    assert [
        f"{file.name}: {target}"
        for file in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
        for target in re.findall(r"\]\(([^)#:]+)[)#]", file.read_text())
        if not (file.parent / target).exists()
    ] == []


def test_links_lead_to_headings_that_exist():
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    assert [
        f"{file.name}: {target}#{anchor}"
        for file in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]
        for target, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", file.read_text())
        if anchor not in anchors(file.parent / (target or file.name))
    ] == []


def test_the_manual_has_every_kind_of_alert_and_no_other():
    code = "".join((ROOT / name).read_text() for name in ("brp/outbox/alerts.py", "tasks/alerting.py"))
    kinds = re.findall(r'Alert\(\s*"(\w+)"', code) + re.findall(r'Condition\([^,]+, [^,]+, "(\w+)"', code)
    first_cells = re.findall(r"^\| (.+?) \|", page("runbook") + page("extras-reference"), re.MULTILINE)
    assert set(re.findall(r"`([a-z_]+)`", "".join(first_cells))) == set(kinds)


def test_every_parameter_output_and_metric_is_described():
    read = [*parameter_store.PATHS.values(), *parameter_store.SECRET_PATHS.values()]
    assert [path for path in read if f"`{path}`" not in page("configuration")] == []
    assert [path for path in outputs(Settings()) if f"`{path.rpartition('/')[2]}`" not in page("deployment")] == []
    assert [name for name in METRICS if f"`{name}`" not in page("observability")] == []


def test_no_page_names_a_setting_that_does_not_exist():
    named = {
        name
        for file in [ROOT / ".env.example", *ROOT.glob("docs/**/*.md")]
        for name in re.findall(r"BRP_([A-Z_0-9]+)", file.read_text())
    }
    others = {"HOME", "DEBUG", "REAL_FILES", "NAME", "ENV_OWNER", "ENV_READER", "TEST_SNOWFLAKE_ACCOUNT"}
    others |= {"OIDC", "KAFKA_"}  # A remedy names these families of settings.
    assert {
        name
        for name in named - others
        if name.lower() not in Settings.model_fields and not name.endswith(("_URL", "_DSN"))
    } == set()


def test_the_tick_and_categorisation_examples_do_as_described(brp):
    assert "Stored 1 FX tick" in brp("ticks", "replay", brp.file(blocks("ticks", "json")[0])).succeeded().out
    transactions, directory = blocks("categorisation", "csv")
    brp.set(merchant_directory=brp.file(directory))
    assert brp("categorise", brp.file(transactions)).succeeded().out in blocks("categorisation", "console")[0]
