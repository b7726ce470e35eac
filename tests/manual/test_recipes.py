"""Each recipe can be followed word for word, from the situation that it describes."""

import csv
import json
import os
import shlex
import shutil
import signal
import subprocess
from datetime import UTC, date, datetime
from pathlib import Path

import openpyxl
import pytest
from dotenv import dotenv_values

from brp.bootstrap import bootstrap
from deployments.schedules import definitions
from tests.deployments.test_deploy import server  # noqa: F401
from tests.fixtures.driver import Result
from tests.fixtures.manual import ROOT, blocks
from tests.fixtures.up import BRP
from tests.fixtures.web import free_port, is_listening, wait_for
from tests.formats.test_format_1 import unpack

pytestmark = pytest.mark.slow

FRIDAY = ["NZD/USD,0.5504,2026-11-20", "AUD/USD,0.6666,2026-11-20"]


def weekdays(month, last_day):
    days = (date(2026, month, number) for number in range(1, last_day + 1))
    return [day for day in days if day.weekday() < 5]


def october_rows(days):
    """The rates end in the day of the month, so NZD/USD averages 0.55 + 353 / 22 / 10,000 = 0.55160455."""
    return [row for day in days for row in (f"NZD/USD,0.55{day:%d},{day}", f"AUD/USD,0.66{day:%d},{day}")]


def save(brp, name, rows):
    return brp.file("\n".join(["pair,rate,date", *rows, ""]), name)


def load(brp, name, rows, *options):
    save(brp, name, rows)
    brp.approved(brp("ingest", "table", name, "--dataset", "fx_spot", "--provider", "treasury", *options))


def correct_october(brp):
    brp.set(now="2026-11-05T01:00Z")
    load(brp, "correction.csv", ["NZD/USD,0.5552,2026-10-30"], "--reason", "treasury corrected its rate")


def with_key(reply):
    """Answer as a vendor does, but only to a request that has the recipes' key."""
    return lambda asked: json.dumps(reply(asked)) if asked.headers["X-Api-Key"] == "your-key" else (401, "{}")


def test_every_recipe_is_followed_here():
    tests = Path(__file__).read_text()
    assert [path.name for path in ROOT.glob("docs/recipes/*.md") if f'"recipes/{path.stem}"' not in tests] == []


def test_settling_holds_delivers_the_right_rate_and_keeps_the_wrong_one_out(brp, reader, prefect, postgres):
    brp.set(second_person="on")
    load(brp, "friday.csv", FRIDAY)
    load(brp, "monday.csv", ["NZD/USD,0.5812,2026-11-23", "AUD/USD,6.652,2026-11-23"])
    reader.follow("recipes/settle-a-hold")
    query = "SELECT base_currency, mid_rate::text FROM payments.fx_rates WHERE quote_currency = 'USD' ORDER BY 1"
    assert postgres(query) == [("AUD", "0.66660000"), ("NZD", "0.58120000")]
    assert brp.show("holds") == brp.show("approvals") == []


def test_a_rate_is_corrected_by_a_file_a_retraction_or_an_override(brp, reader, prefect, postgres):
    brp.set(second_person="on")
    load(brp, "friday.csv", FRIDAY)
    load(brp, "monday.csv", ["NZD/USD,0.5484,2026-11-23", "AUD/USD,0.6652,2026-11-23"])
    brp.writeback().succeeded()
    retracting, overriding = "## If a whole file was wrong", "## If payments need a rate"

    reader.follow("recipes/correct-a-rate", stop=retracting)
    assert (brp.delivered()["NZD/USD"], brp.delivered()["NZD/AUD"]) == ("0.54480000", "0.81900180")
    reader.follow("recipes/correct-a-rate", start=retracting, stop=overriding)
    assert brp.rate("AUD/USD") == "0.66660000"
    reader.follow("recipes/correct-a-rate", start=overriding)
    assert [brp.rate(pair) for pair in ("NZD/USD", "USD/NZD", "NZD/AUD")] == ["0.54500000", "1.83486239", "0.81758176"]


def test_a_closed_month_keeps_its_figures_until_it_is_closed_again(brp, reader):
    def end_rate():
        return brp.row("show", "fx", "NZD/USD", "--period", "2026-10")["end_rate"]

    brp.set(second_person="on", now="2026-11-02T01:00Z")
    load(brp, "october.csv", october_rows(day for day in weekdays(10, 31) if day.day != 14))
    save(brp, "14-october.csv", october_rows([date(2026, 10, 14)]))
    restating = "## If a rate is corrected after the close"

    reader.follow("recipes/close-a-month", stop=restating)
    headings, *rows = openpyxl.load_workbook("october.xlsx").active.values
    exported = [dict(zip(headings, row, strict=True)) for row in rows]
    averages = {(row["base_currency"], row["quote_currency"]): row["average_rate"] for row in exported}
    assert averages["NZD", "USD"] == 0.55160455

    correct_october(brp)
    assert end_rate() == "0.55300000"
    reader.follow("recipes/close-a-month", start=restating)
    assert (end_rate(), brp.show("restatements")) == ("0.55520000", [])


def test_an_auditor_gets_the_file_and_the_rates_as_they_were_at_the_close(brp, reader):
    brp.set(provider_order="treasury", now="2026-11-02T00:30Z")
    load(brp, "october.csv", october_rows(weekdays(10, 31)), "--reason", "October's rates")
    brp.set(now="2026-11-02T01:00Z")
    brp("close", "2026-10", "--reason", "October month end").succeeded()
    correct_october(brp)

    reader.follow("recipes/answer-an-auditor")
    assert Path("evidence.csv").read_bytes() == Path("october.csv").read_bytes()
    days = csv.DictReader(Path("days.csv").read_text().splitlines())
    assert [row["mid_rate"] for row in days] == [f"0.55{day:%d}0000" for day in weekdays(10, 31)]
    assert "october.csv, line 44" in Path("trace.txt").read_text()
    changes = csv.DictReader(Path("changes.csv").read_text().splitlines())
    assert {"October's rates", "October month end", "treasury corrected its rate"} <= {row["reason"] for row in changes}


def test_a_new_vendor_is_loaded_served_and_scheduled(brp, reader, web):
    def reply(asked):
        """Give rates for each weekday that is asked for. They rise a little each day, up to the page's."""
        example = json.loads(blocks("recipes/add-a-vendor", "json")[0])["rates"]
        days = [day for day in map(str, weekdays(11, 23)) if asked.query["start"] <= day <= asked.query["end"]]
        return {
            "rates": [
                rate | {"day": day, "mid": round(rate["mid"] - (23 - int(day[-2:])) / 10**5, 5)}
                for day in days
                for rate in example
            ]
        }

    brp.set(provider_order="treasury")
    load(brp, "friday.csv", FRIDAY)
    web.answers = [with_key(reply)]
    reader.replacements["https://api.acme.example"] = web.url
    brp.file(blocks("recipes/add-a-vendor", "json")[0], "reply.json")

    reader.follow("recipes/add-a-vendor", instead={"brp up": None})
    assert brp.row("show", "fx", "AUD/USD", "--on", "2026-11-02")["provider_id"] == "acme"
    schedules = {each.title: each.status for each in definitions(bootstrap())}
    assert schedules["ingest acme"] == "5,35 15-17 * * 1-5, in Pacific/Auckland"


def test_an_upgrade_keeps_the_rates_of_an_older_release_and_can_be_undone(brp, reader):
    def put_back_the_older_format():
        """The steps before the installation ran on this release, and so have migrated the warehouse too soon."""
        shutil.rmtree(brp.folder / "home")
        unpack(brp, "format_1.tar.xz")

    unpack(brp, "format_1.tar.xz")
    instead = {"pip install -c constraints.txt .": put_back_the_older_format, "brp up": None}
    reader.follow("recipes/upgrade", stop="## If you need to go back", instead=instead)
    assert "NZD,USD" in Path("after.csv").read_text()

    runs = brp.show("runs")
    load(brp, "later.csv", FRIDAY)
    assert brp.show("runs") != runs
    reader.follow("recipes/upgrade", start="## If you need to go back", stop="## On Snowflake")
    assert brp.show("runs") == runs
    assert len(list(brp.folder.glob("home/replaced-*"))) == 1


INTRADAY_VENDOR = """
[acme]
dataset = "fx_spot"
url = "URL/v1/rates"
headers = { X-Api-Key = "${ACME_KEY}" }
records = "rates"
cadence = "intraday"
columns = { pair = "symbol", mid_rate = "mid", valid_at = "at" }
"""


def test_a_deployed_environment_delivers_a_vendor_s_rate_and_can_be_upgraded(
    brp,
    reader,
    bank_on_snowflake,
    server,  # noqa: F811
    postgres,
    web,
):
    bank = bank_on_snowflake

    def aws_command(service, operation, *options):
        """The AWS command is not among the project's dependencies, so boto3 makes the same call."""
        assert (service, operation) == ("ssm", "put-parameter")
        fields = {
            name.removeprefix("--").title(): value for name, value in zip(options[::2], options[1::2], strict=True)
        }
        bank.ssm.put_parameter(**fields)
        return Result(0, "", "")

    def do_a_worker_s_first_run():
        server.send_worker_heartbeat("brp-uat", "stand-in")
        brp.writeback().succeeded()

    # Take away what the fixtures have made and the recipe must make for itself.
    postgres("DROP SCHEMA payments, credit CASCADE")
    for name in ("PROVIDERS", "FX_SOURCES", "PROVIDER_ORDER"):
        bank.ssm.delete_parameter(Name=f"/bank/uat/risk-platform/settings/BRP_{name}")
    brp.set(env=None)

    rate = {"symbol": "NZDUSD", "mid": 0.5448}
    web.answers = [with_key(lambda _: {"rates": [rate | {"at": datetime.now(UTC).isoformat()}]})]
    os.environ |= {"PAYMENTS_OWNER_DSN": postgres.dsn, "CREDIT_OWNER_DSN": postgres.dsn}
    reader.programs["aws"] = aws_command
    reader.replacements = {
        "/etc/brp/providers.toml": str(brp.file(INTRADAY_VENDOR.replace("URL", web.url), "providers.toml")),
        "https://prefect.bank.example/api": os.environ["PREFECT_API_URL"],
    }

    reader.follow("recipes/go-to-production", instead={"BRP_ENV=uat brp worker": do_a_worker_s_first_run})
    assert "CREATE OR REPLACE DYNAMIC TABLE market.fx_spot_current" in Path("plan.sql").read_text()
    assert [event["detail-type"] for event in bank.bus.take()] == ["market_rates_updated"]

    reader.follow("recipes/upgrade", start="## On Snowflake")
    assert "REPLACE" not in Path("plan.sql").read_text()
    assert brp.rate("NZD/USD") == "0.54480000"


def test_one_machine_delivers_alerts_comes_back_after_a_kill_and_backs_itself_up(brp, reader, postgres, web, hook):
    """systemd does not run here, so the test does what the units tell it to."""
    home, port, services = brp.folder / "srv", free_port(), []
    reader.replacements = {
        "/srv/brp": str(home),
        "/opt/brp/bin": str(BRP.parent),
        "/var/backups/brp": str(brp.folder / "backups"),
        "postgresql://brp:password@db.bank.example/payments": postgres.dsn,
        "jsons://hooks.bank.example/rates": hook.url,
    }

    def unit(name):
        text = (ROOT / "infra/systemd" / name).read_text().replace("%i", "brp.service").replace("$$", "$")
        for example, real in reader.replacements.items():
            text = text.replace(example, real)
        return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)

    def start(name, *more):
        """Start a unit's command with none of the operator's variables."""
        given = unit(name)
        variables = {"PATH": os.defpath, "HOME": str(home), "AWS_ENDPOINT_URL": "http://127.0.0.1:9/"}
        variables |= dotenv_values(given["EnvironmentFile"]) if "EnvironmentFile" in given else {}
        command = [*shlex.split(given["ExecStart"]), *more]
        return subprocess.Popen(command, cwd=given.get("WorkingDirectory"), env=variables, start_new_session=True)

    def serve_until_delivered():
        services.append(start("brp.service", "--port", str(port)))
        query = "SELECT mid_rate::float FROM payments.fx_rates WHERE base_currency = 'NZD'"
        wait_for(lambda: postgres(query) == [(rate["mid"],)], 240)

    rate = {"symbol": "NZDUSD", "mid": 0.5448}
    web.answers = [with_key(lambda _: {"rates": [rate | {"at": datetime.now(UTC).isoformat()}]})]
    postgres("DROP SCHEMA payments, credit CASCADE")
    for name in [name for name in os.environ if name.startswith(("BRP_", "PREFECT_"))]:
        del os.environ[name]
    os.environ["PAYMENTS_OWNER_DSN"] = postgres.dsn
    reader.programs["brp"] = lambda *arguments: brp.process(*arguments, python=BRP)
    installing, _, _, _, _, enabling, _ = (each.strip() for each in blocks("recipes/run-on-one-machine", "sh"))
    instead = {
        installing: lambda: brp.file(INTRADAY_VENDOR.replace("URL", web.url), "srv/providers.toml"),
        enabling: serve_until_delivered,
    }
    try:
        reader.follow("recipes/run-on-one-machine", instead=instead)
        wait_for(
            lambda: any(row["delivered_at"] for row in json.loads(reader.run("brp show alerts --format json").out))
        )

        assert unit("brp.service")["Restart"] == "always"
        os.killpg(services[0].pid, signal.SIGKILL)
        assert start("brp-failed@.service").wait(60) == 0
        wait_for(lambda: not is_listening(port))
        rate["mid"] = 0.5449
        serve_until_delivered()
        assert start("brp-backup.service").wait(120) == 0
    finally:
        for service in services:
            service.terminate()
            service.wait(120)
    assert {"test", "fx_missing", "service_failed"} <= {kind for kind, _ in hook.take()}

    shutil.rmtree(home / "home")
    (backup,) = (brp.folder / "backups").iterdir()
    reader.run(f"brp restore {backup}").succeeded()
    assert ("0.5449" in reader.run("brp show fx NZD/USD").out, (backup / "prefect.db").exists()) == (True, True)
