import csv
import json
from concurrent.futures import ThreadPoolExecutor, wait
from io import StringIO

import pytest

from brp.bootstrap import bootstrap
from brp.changes.decisions import Permit
from brp.changes.path import make
from brp.core import locks
from brp.quality import record
from brp.quality.scoring import Break, Survey
from tests.console.homes import HOSTILE, SLIP, with_curve_hold, with_everything, with_fx_hold
from tests.fixtures.files import FRIDAY, ecb_csv


def titles(page):
    return [title.get_text() for title in page.select(".item b")]


def readings(page):
    """Give the first chart's values, by line and then by date."""
    found = json.loads(page.figure["data-readings"])
    return {name: {found["labels"][int(at)]: value for at, value in values.items()} for name, values in found["lines"]}


@pytest.mark.slow
def test_every_page_of_an_empty_home_says_what_to_do_and_creates_nothing(brp, start_console):
    console = start_console()
    hints = {
        "/": "No rates have been loaded yet",
        "/decisions": "No rate is held",
        "/rates": "No rate is served yet",
        "/feeds": "Nothing has been loaded yet",
        "/delivery/fx_spot": "nothing to deliver",
        "/load": "before anything is stored",
    }
    assert [path for path, hint in hints.items() if hint not in console.get(path).words] == []
    for path in ("/hold/absent", "/rate?name=NZD/USD", "/lineage?name=NZD/USD", "/absent", "/original/absent"):
        assert "NOT_FOUND" in console.get(path, 404).words
    assert list(brp.folder.rglob("*.duckdb")) == []


@pytest.mark.slow
def test_the_sample_is_shown_as_on_its_own_date_and_says_so(brp, start_console):
    brp.writeback().succeeded()
    brp.set(now="2026-12-30T00:00Z")
    page = start_console().get("/")
    assert ("bundled sample" in page.words, "Nothing needs attention." in titles(page)) == (True, True)


@pytest.mark.slow
def test_attention_is_worked_out_live_with_the_most_urgent_first(brp, postgres, start_console):
    with_curve_hold(brp), with_fx_hold(brp)
    brp.writeback().succeeded()
    brp.flow("swap_writeback").succeeded()
    postgres("UPDATE credit.swap_rates_mirror SET rate_pct = 9 WHERE tenor_months = 12")
    brp.table("GBP,USD,1.3,2026-11-23", "GBP,CHF,x,2026-11-23").succeeded()
    override = brp("override", "NZD/JPY", "88", "--expires", "3d", "--reason", "no feed").succeeded()
    brp.set(now="2026-11-24T16:00Z", required_pairs="NZD/USD,AUD/USD")
    assert titles(start_console().get("/")) == [
        "NZD/USD is stale",
        "EUR/NZD from ecb is held",
        "NZ swaps from desk is held",
        f"The override {override.proposal_id} awaits approval",
        "payments.fx_rates differs from the warehouse",
        "credit.swap_rates_mirror differs from the warehouse",
        "The last load from desk rejected 1 row",
        "The quality monitor is not running",
    ]


def test_a_database_that_is_down_is_an_item_and_not_a_failed_page(brp, start_console):
    with_fx_hold(brp)
    brp.set(payments_dsn="postgresql://bank:hunter2-secret@127.0.0.1:9/payments")
    page = start_console().get("/")
    assert ("payments.fx_rates cannot be checked" in titles(page), "hunter2" in str(page)) == (True, False)


def test_a_hold_shows_other_providers_the_file_s_line_and_how_long_the_served_rate_has(brp, start_console):
    brp.table("EUR,USD,1.1,2026-11-23", "USD,NZD,1.8,2026-11-23").succeeded()
    brp("order", "set", "ecb", "--reason", "x", "--yes").succeeded()
    hold, console = with_fx_hold(brp), start_console()
    page = console.get(f"/hold/{hold}")
    assert readings(page) == {
        "ecb": {"2026-11-20": "1.9968"},
        "desk": {"2026-11-23": "1.98"},
        "held, from ecb": {"2026-11-23": "20.079"},
    }
    assert (page.mark.get_text(), "slip.csv, line 2" in page.words) == ("20.079", True)
    assert "fresh for 21 h 30 min until 2026-11-24 15:30 UTC" in page.words
    assert console.client.get(page.find("a", string="Download the file")["href"]).text == SLIP


@pytest.mark.parametrize("make_hold", [with_fx_hold, with_curve_hold])
def test_what_a_hold_says_releasing_would_change_is_what_it_changes(brp, each_warehouse, start_console, make_hold):
    def served():
        pairs = {f"{r['base_currency']}/{r['quote_currency']}": r["mid_rate"] for r in brp.show("fx")}
        return pairs | {f"NZ {row['tenor']}": row["rate"] for row in brp.show("swaps")}

    hold = make_hold(brp)
    before, page = served(), start_console().review("release", id=hold)
    promised = {item.b.get_text(): item.span.get_text() for item in page.select(".changes li")}
    brp("release", hold, "--reason", "real").succeeded()
    changed = {name: value.rstrip("0") for name, value in served().items() if before[name] != value}
    assert (set(promised), len(changed) > 1) == (set(changed), True)
    assert [name for name, value in changed.items() if f" {value} from" not in promised[name]] == []


def test_a_hold_shows_a_change_to_a_date_s_rate_and_a_tenor_that_would_be_lost(brp, start_console):
    brp.table("NZD,USD,0.55,2026-11-19", "NZD,USD,0.551,2026-11-20", "NZD,USD,0.552,2026-11-23").succeeded()
    brp.table("NZD,USD,5.51,2026-11-20").succeeded()
    header, console = "Date,Country,1Y,2Y,5Y", start_console()
    for row in ("2026-11-20,AU,4.1,4.2,4.5", "2026-11-23,AU,4.1,4.2,"):
        brp.table(row, header=header, dataset="swap_curve").succeeded()
    fx, curve = (console.review("release", id=hold["id"]) for hold in brp.show("holds"))
    in_file = console.get(f"/hold/{brp.show('holds')[1]['id']}")
    assert "NZD/USD jumps: 0.551 from desk for 2026-11-20 to 5.51 from desk for 2026-11-20" in fx.words
    assert "AU 5Y withdrawn: 4.5 from desk for 2026-11-20" in curve.words
    assert [line.span.get_text() for line in in_file.select("pre.marked")] == ["2"]
    assert "is open" not in console.get("/rate?name=NZD/USD&period=2027-01").words


def test_a_page_says_so_when_the_current_rate_is_not_the_rate_for_its_date(brp, start_console):
    brp.table("NZD,USD,0.551,2026-11-20").succeeded()
    assert "ecb is a new provider." in brp("ingest", "ecb", brp.file(FRIDAY), "--dry-run").out
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    page = start_console().get("/rate?name=NZD/USD")
    assert (page.select_one(".figure").get_text(), "use, is 0.551 from desk" in page.words) == ("0.55038061", True)


def test_a_hold_that_has_grown_since_it_was_shown_is_not_decided(brp, start_console):
    brp.table("NZD,USD,0.55,2026-11-19").succeeded()
    brp.table("NZD,USD,0.7,2026-11-20").succeeded()
    hold, console = brp.show("holds")[0]["id"], start_console()
    seen = console.review("release", id=hold)
    brp.table("NZD,USD,0.71,2026-11-23").succeeded()
    page = console.confirm(seen, reason="real")
    assert ("CHANGED_SINCE_REVIEW" in page.words, brp.rate("NZD/USD")) == (True, "0.55000000")
    assert page.find("input", attrs={"name": "reason"})["value"] == "real"
    assert "needs a reason" in console.confirm(page, reason=" ").words


def test_a_released_rate_that_is_stale_is_not_said_to_have_been_delivered(brp, start_console):
    hold = with_fx_hold(brp)
    brp.writeback().succeeded()
    brp.set(now="2026-11-30T18:00Z")
    page = start_console().decide("release", id=hold, back=f"/hold/{hold}")
    assert "A stale rate is never delivered: AUD/USD, EUR/NZD, NZD/AUD, NZD/USD." in titles(page)


def test_a_rate_s_chart_period_and_download_agree_with_the_commands(brp, start_console):
    brp("ingest", "ecb", brp.file(ecb_csv("2026-11-20,1.1,2,1.65", "2026-11-19,1.1,2.05,1.65"))).succeeded()
    brp.set(now="2026-11-23T19:00Z")
    brp.table("EUR,NZD,1.99,2026-11-20", provider="ecb").succeeded()
    console = start_console()
    page = console.get("/rate?name=nzdusd&period=2026-11")
    assert readings(page) == {"served": {"2026-11-19": "0.53658537", "2026-11-20": "0.55276382"}}
    assert "Average for 2026-110.5446746" in page.words
    download = console.client.get(page.find("a", string="Download as CSV")["href"]).text
    assert download == brp("show", "fx", "NZD/USD", "--from", "2026-11-01", "--format", "csv").out

    then = console.get("/rate?name=NZD/USD&as_of=2026-11-24T07:30&zone=Pacific/Auckland")
    download = console.client.get(then.find("a", string="Download as CSV")["href"]).text
    assert [row["mid_rate"] for row in csv.DictReader(StringIO(download))] == ["0.53658537", "0.55000000"]
    for wrong in (
        "from=soon",
        "from=2026-12-01",
        "as_of=noon",
        "as_of=2999-01-01T00:00",
        "as_of=2026-11-24T07:30&zone=Mars",
        "dataset=bonds",
    ):
        assert "USAGE" in console.get(f"/rate?name=NZD/USD&{wrong}", 400).words


@pytest.mark.slow
def test_a_business_date_is_the_publisher_s_own(brp, start_console):
    brp.swaps("NZ,1Y,2026-11-20,3.1", options=["--timezone", "Pacific/Auckland"]).succeeded()
    brp("report").succeeded()
    console = start_console()
    pages = [console.get(path).words for path in ("/feeds", "/rates", "/rate?dataset=swaps&name=NZ 1Y")]
    for text in (*pages, (brp.folder / "report.html").read_text()):
        assert ("2026-11-20" in text, "2026-11-19" in text) == (True, False)


def test_a_file_is_rehearsed_then_loaded_once_and_an_ambiguous_one_need_not_be_sent_again(brp, start_console):
    console, content = start_console(), b"pair,mid,date\nNZDUSD,0.55,02/11/2026\nNZDAUD,x,02/11/2026\n"
    table = {"source": "table", "dataset": "fx_spot", "provider": "desk"}
    page = console.post("/load", {"file": ("mine.csv", content)}, **table)
    assert "FILE_AMBIGUOUS" in page.words
    table |= {"upload": page.find("input", attrs={"name": "upload"})["value"], "day_first": "true"}
    page = console.post("/load", **table)
    assert ("1 would be stored, 1 rejected" in page.words, brp.show("runs")) == (True, [])
    table |= {"action": "load", "reason": "month end"}
    assert "the form has changed" in console.confirm(page, **table | {"day_first": "false"}).words
    assert ["1 stored" in console.confirm(page, **table).words for _ in ("click", "click")] == [True, True]
    assert "loaded already" in console.confirm(page, **table, once="another page").words
    (run,) = brp.show("runs")
    assert (run["origin"], run["load_reason"]) == ("mine.csv, sent to the console", "month end")


def test_a_held_file_that_is_loaded_again_names_its_hold_or_says_that_it_was_dismissed(brp, start_console):
    hold, console = with_fx_hold(brp), start_console()
    assert f"hold {hold}, which is open" in console.post("/load", {"file": ("slip.csv", SLIP)}, source="ecb").words
    assert f"hold {hold}, which is open" in brp("ingest", "ecb", "slip.csv").succeeded().out
    (alert,) = brp.show("alerts")
    assert ("stale from 2026-11-24 15:30 UTC" in alert["message"], f"`brp release {hold} " in alert["message"]) == (
        True,
        True,
    )
    brp("dismiss", hold, "--reason", "a slip").succeeded()
    assert f"hold {hold}, which is dismissed" in brp("ingest", "ecb", "slip.csv").succeeded().out


@pytest.mark.slow
def test_no_page_shows_a_key_or_a_value_from_a_table_of_the_bank_s_own(brp, start_console):
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    platform = bootstrap()
    with platform.warehouse.writing() as session:
        found = Survey("exposures", "credit.exposures", [Break("different", "CUSTOMER-7", "limit is CUSTOMER-8")])
        record.record_breaks(session, [found], platform.now())
    make(
        platform.warehouse, Permit("write-back", "exposures:1", "CUSTOMER-9 moves"), platform.change_context("x", "brp")
    )
    brp("report").succeeded()
    console = start_console()
    pages = [
        *(str(console.get(path)) for path in ("/", "/feeds", "/decisions")),
        (brp.folder / "report.html").read_text(),
    ]
    assert ("credit.exposures" in pages[0], [page for page in pages if "CUSTOMER" in page]) == (True, [])


@pytest.mark.slow
def test_a_run_that_waits_for_the_warehouse_goes_before_a_page(brp, start_console):
    with_fx_hold(brp)
    console, order = start_console(), []
    with ThreadPoolExecutor(1) as pool:
        with locks.in_use(brp.folder / "home/warehouse.duckdb.waiting"):
            page = pool.submit(lambda: order.append(console.get("/decisions").h1.get_text()))
            wait([page], timeout=0.5)
            order.append("the run")
        page.result()
    assert order == ["the run", "Decisions"]


@pytest.mark.slow
def test_every_page_opens_on_either_warehouse_and_shows_text_as_text(brp, each_warehouse, nzfma, start_console):
    paths, console = with_everything(brp, nzfma), start_console()
    pages = [console.get(path) for path in paths]
    assert ([page for page in pages if page.img], sum(HOSTILE in page.words for page in pages) >= 6) == ([], True)
