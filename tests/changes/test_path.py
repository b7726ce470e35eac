"""Every change takes one path, and under the second-person rule one person cannot bend it."""

import json
import re
from decimal import Decimal

import pytest

from brp.bootstrap import bootstrap
from brp.changes.path import SIGNERS
from brp.warehouse.schema import GUARDED_TABLES
from tests.fixtures.driver import COLLEAGUE
from tests.fixtures.manual import ROOT, page
from tests.ticks.samples import fx, replay

FRIDAY, MONDAY = "2026-11-20", "2026-11-23"
INTRADAY = 'cadence = "intraday"'


@pytest.fixture
def guarded(brp):
    """Two fetched vendors have given Friday's rates, and the rule is on."""
    brp.set(second_person="on", provider_order="prime,backup,desk,ticks")
    for name in ("prime", "backup"):
        brp.map_vendor(name)
    for name, more in (("prime", ""), ("backup", "1")):
        rows = (
            f"{pair},{rate}{more},{FRIDAY}"
            for pair, rate in (("GBP,USD", "1.32"), ("NZD,USD", "0.58"), ("USD,JPY", "150.0"))
        )
        brp.fetch(*rows, provider=name).succeeded()


def by_hand(brp, provider, *rows):
    path = brp.file("\n".join(["base_currency,quote_currency,mid_rate,valid_at", *rows, ""]))
    return brp("ingest", provider, path).succeeded()


def change(brp, **wanted):
    (row,) = (row for row in brp.show("changes") if wanted.items() <= row.items())
    return row


def test_nothing_but_the_path_can_write_a_rate_or_a_decision(brp):
    with bootstrap().warehouse.writing() as session:
        for table in GUARDED_TABLES:
            with pytest.raises(PermissionError):
                session.append(table, [{"load_seq": 1}])
    assert {"market_raw.fx_spot", "market_raw.decisions", "market_raw.policies"} < GUARDED_TABLES
    code = {
        path: path.read_text()
        for top in ("brp", "cli", "flows", "tasks", "deployments")
        for path in (ROOT / top).rglob("*.py")
    }
    assert [path.name for path, text in code.items() if "is_making_a_change = True" in text] == ["path.py"]
    assert not [
        path
        for path, text in code.items()
        if re.search(r"\._insert(_frame)?\(", text) and "warehouse" not in path.parts
    ]


def test_the_manual_has_every_change_that_needs_two_people():
    two = {case for case, signers in SIGNERS.items() if signers.name.startswith("TWO")}
    assert two <= set(re.findall(r"^\| `([a-z -]+)` \|", page("approvals"), re.MULTILINE))


def test_two_files_by_hand_do_not_bear_each_other_out(brp, guarded):
    for provider, rate in (("prime", "1.70"), ("backup", "1.701")):
        by_hand(brp, provider, f"GBP,USD,{rate},{MONDAY}")
    assert (brp.rate("GBP/USD"), len(brp.show("holds"))) == ("1.32000000", 2)


def test_a_fetched_witness_does_not_let_in_a_rate_of_one_person_s_choosing(brp, guarded):
    by_hand(brp, "prime", f"GBP,USD,1.47,{MONDAY}")
    brp.fetch(f"GBP,USD,1.45,{MONDAY}", provider="backup").succeeded()
    assert brp.rate("GBP/USD") == "1.32000000"
    brp.fetch(f"GBP,USD,1.451,{MONDAY}", provider="prime").succeeded()
    assert brp.rate("GBP/USD") == "1.45100000"


def test_a_replayed_tick_is_no_witness_and_waits(brp, guarded):
    brp.fetch(f"NZD,USD,0.5448,{MONDAY}", provider="prime").succeeded()
    replay(brp, fx(10)).succeeded()
    brp("ingest", "ticks").succeeded()
    assert (brp.rate("NZD/USD"), brp.show("runs")[0]["is_fetched"]) == ("0.58100000", False)


def test_small_steps_by_hand_each_wait_and_show_their_effect(brp, each_warehouse):
    brp.set(second_person="on")
    brp.approved(brp.table(f"NZD,USD,0.58,{FRIDAY}"))
    loads = [brp.table(f"NZD,USD,{rate},{MONDAY}").succeeded() for rate in ("0.605", "0.63", "0.66")]
    assert brp.rate("NZD/USD") == "0.58000000"
    effect = "NZD/USD: 0.58 from desk to 0.605 from desk, +4.31%"
    tried = brp.as_person(COLLEAGUE, "approve", loads[0].proposal_id, "--reason", "looking", "--dry-run").succeeded()
    assert (effect in loads[0].out, effect in tried.out, brp.rate("NZD/USD")) == (True, True, "0.58000000")
    assert effect in brp.as_person(COLLEAGUE, "approve", loads[0].run_id, "--reason", "checked").succeeded().out
    assert (brp.rate("NZD/USD"), change(brp, id=loads[0].run_id)["approved_by"]) == ("0.60500000", f"os:{COLLEAGUE}")


def test_a_past_date_and_a_rate_in_reserve_wait_too_but_a_provider_outside_the_order_does_not(brp, guarded):
    assert by_hand(brp, "prime", "NZD,USD,0.57,2026-11-18").proposal_id
    assert by_hand(brp, "backup", f"NZD,USD,0.59,{FRIDAY}").proposal_id
    assert "1 stored" in brp.table(f"NZD,USD,0.59,{FRIDAY}", provider="trial").succeeded().out
    brp("order", "set", "trial,prime", "--yes", "--reason", "a new contract").succeeded()
    assert brp.table(f"NZD,USD,0.60,{MONDAY}", provider="trial").proposal_id
    assert brp.rate("NZD/USD", "--on", "2026-11-18") is None


def test_the_same_file_again_waits_under_the_same_proposal_and_refusing_it_discards_its_rates(brp, guarded):
    first, again = (brp.table(f"NZD,USD,0.585,{MONDAY}") for _ in range(2))
    assert first.proposal_id == again.proposal_id
    brp("dismiss", first.proposal_id, "--reason", "wrong file").succeeded()
    assert (brp.show("holds"), change(brp, kind="load")["status"]) == ([], "dismissed")


def test_a_limit_in_one_person_s_settings_is_not_the_limit(brp, guarded):
    brp.set(hold_limits="fx_spot=off")
    load = brp.fetch(f"USD,JPY,180,{MONDAY}", provider="prime").succeeded()
    assert ("differ from the policy in force, in hold_limits" in load.out, brp.rate("USD/JPY")) == (
        True,
        "150.01000000",
    )
    (row,) = (row for row in json.loads(brp("policy", "--format", "json").out) if row["differs"])
    assert (row["name"], row["in_force"], row["in_settings"]) == ("hold_limits", None, "FX_SPOT=off")
    assert "differ from the policy in force, in hold_limits" in brp("doctor").err

    brp.approved(brp("policy", "apply", "--reason", "a volatile week"))
    brp.fetch(f"USD,JPY,181,{MONDAY}", provider="prime").succeeded()
    assert re.search(
        r"policy +version 2, set by .* and os:54321 .*limit of this series was OFF", brp("explain", "USD/JPY").out
    )


def test_a_proposed_policy_lapses_if_another_is_approved_first(brp, guarded):
    ids = []
    for limits in ("fx_spot=3", "fx_spot=4"):
        brp.set(hold_limits=limits)
        ids.append(brp("policy", "apply", "--reason", "tighter").succeeded().proposal_id)
    brp.as_person(COLLEAGUE, "approve", ids[1], "--reason", "checked").succeeded()
    brp.as_person(COLLEAGUE, "approve", ids[0], "--reason", "checked").failed("ALREADY_DECIDED")


def test_a_threshold_waits(brp, guarded):
    def threshold():
        return brp.sql("SELECT MIN(config_value) FROM governance_meta.config WHERE config_key LIKE 'fr_226%'")

    brp("config", "fr_226_quality_threshold", "0.1", "--reason", "quieter").succeeded()
    assert threshold() == [("0.98000000",)]
    brp.as_person(COLLEAGUE, "approve", change(brp, kind="threshold")["id"], "--reason", "checked").succeeded()
    assert threshold() == [("0.10000000",)]


def test_a_fetch_goes_on_under_the_stored_mapping_and_address(brp, guarded, web):
    web.answers = [f"pair,mid,date\nNZDUSD,0.6,{MONDAY}\n"]
    brp.set(prime_url=web.url)
    header, keys = "base_currency,quote_currency,mid_rate,other,valid_at", 'columns = { mid_rate = "other" }'
    brp.fetch(f"NZD,USD,0.581,0.6,{MONDAY}", provider="prime", header=header, keys=keys).succeeded()
    assert (brp.rate("NZD/USD"), web.requests) == ("0.58100000", [])


@pytest.mark.parametrize("way", ["a new mapping", "an option", "a reader"])
def test_a_download_that_the_policy_does_not_state_has_come_by_hand(brp, way):
    reader = 'def read(data):\n    return [{"pair": "NZDUSD", "mid": "RATE", "date": "2026-11-23"}]\n'
    name = f"reader_{brp.folder.name[-8:]}"
    brp.file(reader.replace("RATE", "0.58"), f"{name}.py")
    brp.set(second_person="on")
    brp.fetch(f"NZD,USD,0.58,{MONDAY}", keys=f'reader = "{name}:read"' * (way == "a reader")).succeeded()
    brp.file(reader.replace("RATE", "0.59"), f"{name}.py")
    provider, options = "other" if way == "a new mapping" else "vendor", ["--day-first"] * (way == "an option")
    brp.fetch(f"NZD,USD,0.59,{MONDAY}", provider=provider, options=options).succeeded()
    assert ([run["is_fetched"] for run in brp.show("runs")], brp.rate("NZD/USD")) == ([False, True], "0.58000000")


def test_the_policy_keeps_no_secret_and_a_key_can_be_rotated(brp, web):
    web.answers = [f"pair,mid,date\nNZDUSD,{rate},{MONDAY}\n" for rate in ("0.58", "0.581")]
    mapping = """
    [v]
    dataset = "fx_spot"
    requests_per_minute = 60000
    headers = { "X-Api-Key" = "h3ader-SECRET", "X-Client" = "a-SECRET" }
    body = "<login><password>in-SECRET</password></login>"
    method = "POST"
    """
    for key in ("first-SECRET-0123456", "second-SECRET-0123456"):
        brp.set(second_person="on", providers=brp.file(mapping, "v.toml"), v_url=f"{web.url}/rates?apikey={key}")
        assert "differ" not in brp("ingest", "v").succeeded().out
    assert (brp.rate("NZD/USD"), web.requests[-1].query["apikey"]) == ("0.58100000", key)
    assert b"SECRET" not in b"".join(path.read_bytes() for path in (brp.folder / "home").glob("warehouse.duckdb*"))


def test_a_variable_that_holds_a_whole_address_is_part_of_the_policy(brp, web, other_web, monkeypatch):
    brp.set(second_person="on", providers=brp.file('[v]\ndataset = "fx_spot"\nurl = "${V_ADDRESS}"\n', "v.toml"))
    for server, rate in ((web, "0.58"), (other_web, "0.59")):
        server.answers = [f"pair,mid,date\nNZDUSD,{rate},{MONDAY}\n"]
        monkeypatch.setenv("V_ADDRESS", server.url)
        brp("ingest", "v").succeeded()
    assert (brp.rate("NZD/USD"), other_web.requests) == ("0.58000000", [])


def test_only_the_folder_that_the_policy_names_is_a_vendor_s_drop(brp, monkeypatch):
    monkeypatch.setattr("brp.sources.inbox.SETTLE_SECONDS", -1)
    for name in ("prime", "backup"):
        brp.map_vendor(name)
    for drops, rate in (("prime", "0.58"), ("prime,backup", "0.581")):
        brp.set(second_person="on", vendor_drops=drops)
        brp.file(f"pair,mid,date\nNZDUSD,{rate},{MONDAY}\n", f"home/inbox/{drops.split(',')[-1]}/rates.csv")
        brp.flow("ingest").succeeded()
    assert [(run["provider_id"], run["held"]) for run in brp.show("runs")] == [("backup", 1), ("prime", 0)]


def test_with_the_rule_off_a_run_adopts_the_settings_and_in_local_the_rule_follows_its_setting(brp):
    for settings in ({}, {"hold_limits": "fx_spot=3"}, {"second_person": "on"}, {"second_person": "off"}):
        brp.set(**settings)
        brp.as_person(
            COLLEAGUE,
            "ingest",
            "table",
            brp.file(f"pair,mid,date\nNZDUSD,0.58,{FRIDAY}\n"),
            "--dataset",
            "fx_spot",
            "--provider",
            "desk",
        ).succeeded()
    assert {(row["summary"], row["proposed_by"]) for row in brp.show("changes") if row["kind"] == "policy"} == {
        (summary, f"os:{COLLEAGUE}")
        for summary in (
            "the first policy",
            "hold_limits from unset to FX_SPOT=3",
            "second_person from off to on",
            "second_person from on to off",
        )
    }


def test_local_is_no_way_into_another_environment_s_warehouse(brp):
    brp.set(env="prod", now=None, ssm="off", warehouse="duckdb", provider_order="desk", alert_topic_arn="none")
    run_id = brp.approved(brp.table(f"NZD,USD,0.58,{FRIDAY}")).run_id
    brp.set(env="local", home=brp.folder / "home/prod")
    brp("retract", run_id, "--reason", "mine").failed("ENV_UNSAFE")


def test_a_retraction_shows_its_approver_the_figures(brp, guarded):
    brp.fetch(f"NZD,USD,0.684,{MONDAY}", provider="prime").succeeded()
    brp.approved(brp("release", brp.show("holds")[0]["id"], "--reason", "real"))
    brp("retract", brp.show("runs")[0]["run_id"], "--reason", "it was not").succeeded()
    assert "NZD/USD 0.684 from prime to 0.58 from prime, -15.20%" in brp.show("approvals")[0]["summary"]


def test_a_release_covers_the_quotes_that_stayed_at_its_level_until_it_was_approved(brp):
    brp.set(second_person="on")
    for minute, rate in ((40, "0.58"), (45, "0.64")):
        brp.fetch(f"NZD,USD,{rate},{MONDAY}T17:{minute}Z", keys=INTRADAY).succeeded()
    proposed = brp("release", brp.show("holds")[0]["id"], "--reason", "a rate decision")
    for minute, rate in ((50, "0.641"), (55, "0.668")):
        brp.fetch(f"NZD,USD,{rate},{MONDAY}T17:{minute}Z").succeeded()
    brp.approved(proposed)
    assert (brp.rate("NZD/USD"), [hold["held_value"] for hold in brp.show("holds")]) == ("0.64100000", ["0.66800000"])


def test_a_load_s_holds_are_decided_at_once_and_a_dismissal_can_be_undone(brp, guarded):
    load = brp.fetch(f"NZD,USD,0.7,{MONDAY}", f"GBP,USD,1.5,{MONDAY}", provider="prime").succeeded()
    brp.approved(brp("release", load.run_id, "--reason", "real"))
    assert (brp.rate("NZD/USD"), brp.rate("GBP/USD")) == ("0.70000000", "1.50000000")

    load = brp.fetch(f"NZD,USD,0.8,{MONDAY}", f"USD,JPY,170,{MONDAY}", provider="prime").succeeded()
    holds = brp.show("holds")
    brp("dismiss", load.run_id, "--reason", "slips").succeeded()
    assert (len(holds), brp.show("holds")) == (2, [])
    undone = brp("release", next(hold["id"] for hold in holds if hold["series"] == "USD/JPY"), "--reason", "real")
    assert brp.rate("USD/JPY") == "150.01000000"
    brp.approved(undone)
    assert brp.rate("USD/JPY") == "170.00000000"


def test_a_load_says_that_its_provider_is_new_and_who_is_served_instead(brp):
    brp.table(f"NZD,USD,0.58,{MONDAY}", provider="treasury").succeeded()
    out = brp.table(f"NZD,USD,0.581,{FRIDAY}", provider="tresury").succeeded().out
    assert "tresury is a new provider. Did you mean treasury?" in out
    assert "Not served: NZD/USD comes from treasury, which has a newer rate." in out
    brp("order", "set", "treasury,tresury", "--reason", "first").succeeded()
    assert "which is ahead of tresury in the order" in brp.table(f"NZD,USD,0.582,{MONDAY}", provider="tresury").out


def test_an_older_rate_is_said_to_stand_in_for_a_held_one_and_not_to_tie_with_it(brp):
    brp.table(f"NZD,USD,0.58,{FRIDAY}", f"AUD,USD,0.66,{FRIDAY}", provider="treasury").succeeded()
    out = brp.table(f"NZD,USD,0.85,{MONDAY}", f"AUD,USD,0.661,{MONDAY}", provider="acme").succeeded().out
    assert "acme is a new provider.\n" in out
    assert "NZD/USD comes from treasury, which stands in while acme is late, frozen or held." in out


def test_an_ended_override_keeps_both_names(brp):
    proposed = brp.approved(brp("override", "NZD/USD", "0.58", "--expires", "4h", "--reason", "down"))
    brp("dismiss", proposed.proposal_id, "--reason", "back").succeeded()
    assert (change(brp, kind="override")["approved_by"], brp.show("overrides")[0]["approved_by"]) == (
        f"os:{COLLEAGUE}",
    ) * 2
    assert change(brp, kind="withdrawal")["status"] == "applied"
    assert brp.show("changes", "--from", "2026-11-24") == []


@pytest.mark.parametrize(
    ("wrong", "right", "when", "rate_date", "stale_after"),
    [
        ("lag_days = 30", "", "2026-11-10", "2026-11-10", "2026-11-12"),
        ("", INTRADAY, "2026-11-23T15:00Z", "2026-11-23", "2026-11-23T15:30"),
        ('timezone = "UTC"', 'timezone = "Pacific/Auckland"', "2026-11-23 09:00", "2026-11-23", "2026-11-25T10:59"),
        ("day_first = false", "day_first = true", "11/10/2026", "2026-10-11", "2026-10-13"),
    ],
)
@pytest.mark.parametrize("has_same_bytes", [True, False])
def test_a_corrected_mapping_corrects_what_it_read(brp, wrong, right, when, rate_date, stale_after, has_same_bytes):
    brp.fetch(f"NZD,USD,0.58,{when}", keys=wrong).succeeded()
    brp.fetch(f"NZD,USD,{'0.58' if has_same_bytes else '0.580'},{when}", keys=right).succeeded()
    assert brp.sql("SELECT rate_date FROM market.v_fx_spot_history") == [(rate_date,)]
    assert brp.row("show", "fx", "NZD/USD", "--allow-stale")["stale_after"].startswith(stale_after)


def test_a_file_read_again_in_another_way_withdraws_nothing_until_it_is_approved(brp):
    brp.set(second_person="on")
    brp.approved(brp.table("NZD,USD,0.58,11/10/2026", options=["--month-first"]))
    again = brp.table("NZD,USD,0.58,11/10/2026", options=["--day-first"])
    assert brp.sql("SELECT rate_date FROM market.v_fx_spot_history") == [("2026-11-10",)]
    brp.approved(again)
    assert brp.sql("SELECT rate_date FROM market.v_fx_spot_history") == [("2026-10-11",)]


def test_a_feed_may_take_back_its_own_mistake_but_not_a_person_s_correction(brp):
    def after(load, rate):
        load(f"USD,NZD,{rate},{MONDAY}").succeeded()
        return Decimal(brp.rate("USD/NZD"))

    def file(row):
        return by_hand(brp, "vendor", row)

    assert [after(brp.fetch, rate) for rate in ("1.80", "1.85", "1.80")] == [
        Decimal(x) for x in ("1.80", "1.85", "1.80")
    ]
    assert after(file, "1.85") == Decimal("1.80")  # These are the bytes of an old load.
    assert [after(file, "1.82"), after(brp.fetch, "1.80"), after(brp.fetch, "1.800")] == [Decimal("1.82")] * 3


@pytest.mark.parametrize("fix", ["a correction", "a retraction"])
def test_a_restore_does_not_take_a_consumer_back_to_a_rate_that_was_mended(brp, postgres, fix):
    def deliver():
        return brp.writeback().succeeded().out + brp.flow("swap_writeback").succeeded().out

    def delivered():
        nzd = "SELECT mid_rate::float FROM payments.fx_rates WHERE base_currency = 'NZD'"
        return postgres(nzd)[0][0], postgres("SELECT rate_pct::float FROM credit.swap_rates_mirror")[0][0]

    def load(rate, swap, day):
        return [brp.table(f"NZD,USD,{rate},{day}").succeeded(), brp.swaps(f"NZ,2Y,{FRIDAY},{swap}").succeeded()]

    load("0.58", "3.2", FRIDAY)
    wrong = load("0.597", "3.9", MONDAY)
    deliver()
    brp("backup", "saved").succeeded()
    for each in wrong if fix == "a retraction" else load("0.58", "3.20", MONDAY)[:0]:
        brp("retract", each.run_id, "--reason", "wrong").succeeded()
    deliver()
    brp.set(now="2026-11-23T19:00Z")

    assert "0.58 from desk to 0.597 from desk" in brp("restore", "saved").succeeded().out
    assert ("`brp strays`" in deliver(), delivered()) == (True, (0.58, 3.2))
    assert len(json.loads(brp("strays", "--format", "json").out)) == 3
    brp.approved(brp.table(f"NZD,USD,0.581,{MONDAY}"))
    deliver()
    assert delivered() == (0.581, 3.2)


def test_under_the_rule_a_restore_keeps_what_two_people_have_signed_since(brp, guarded):
    wrong = brp.fetch(f"NZD,USD,0.597,{MONDAY}", provider="prime").succeeded()
    brp("backup", "saved").succeeded()
    brp.approved(brp("retract", wrong.run_id, "--reason", "wrong"))
    brp.approved(brp("order", "set", "backup,prime", "--yes", "--reason", "a new contract"))
    brp("restore", "saved").succeeded()
    assert (brp.rate("NZD/USD"), brp.rate("NZD/USD", "--provider", "prime")) == ("0.58100000", "0.58000000")
    assert change(brp, kind="retraction")["approved_by"] == f"os:{COLLEAGUE}"


@pytest.mark.parametrize("variable", ["V_HOST", "HTTP_PROXY"])
def test_a_host_or_a_proxy_that_the_policy_lacks_is_not_trusted(brp, web, monkeypatch, variable):
    web.answers = [f"pair,mid,date\nNZDUSD,0.58,{MONDAY}\n"]
    host = "${V_HOST}" if variable == "V_HOST" else "127.0.0.1:9"
    brp.set(second_person="on", providers=brp.file(f'[v]\ndataset = "fx_spot"\nurl = "http://{host}/r"\n', "v.toml"))
    brp("policy", "apply", "--reason", "first").succeeded()
    monkeypatch.setenv(variable, web.url if variable == "HTTP_PROXY" else "127.0.0.1")
    monkeypatch.setattr("brp.sources.download.Download.run", lambda self, receipt: (web.answers[0].encode(), receipt))
    assert brp("ingest", "v").succeeded().proposal_id


def test_a_faulty_mapping_does_not_become_a_guarded_policy(brp):
    brp.set(second_person="on", providers=brp.file('[v]\ndataset = "fx_sopt"\n', "v.toml"))
    brp("config", "fr_226_quality_threshold", "0.9", "--reason", "first").failed("MAPPING_INVALID")


def test_another_warehouse_s_backup_takes_two_people(brp, guarded):
    brp.set(home=brp.folder / "mine", second_person="off")
    brp.table(f"NZD,USD,0.7,{MONDAY}").succeeded()
    brp("backup", "saved").succeeded()
    brp.set(home=brp.folder / "home", second_person="on")
    proposed = brp("restore", "saved").succeeded()
    assert brp.rate("NZD/USD") == "0.58000000"
    brp.approved(proposed)
    assert ("0.58 from prime to 0.7 from desk" in brp("restore", "saved").succeeded().out, brp.rate("NZD/USD")) == (
        True,
        "0.70000000",
    )


def test_a_variable_that_is_not_named_as_a_key_is_part_of_the_policy(brp, web, monkeypatch):
    web.answers = [f"pair,mid,date\nNZDUSD,{rate},{MONDAY}\n" for rate in ("0.58", "0.6")]
    mapping = f'[v]\ndataset = "fx_spot"\nrequests_per_minute = 60000\nurl = "{web.url}/${{FEED}}"\n'
    brp.set(second_person="on", providers=brp.file(mapping, "v.toml"))
    for feed in ("live", "sandbox"):
        monkeypatch.setenv("FEED", feed)
        brp("ingest", "v").succeeded()
    assert brp.rate("NZD/USD") == "0.58000000"
