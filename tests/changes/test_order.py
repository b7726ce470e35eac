import json

import pytest


@pytest.fixture
def two_providers(brp):
    brp.table("NZD,USD,0.55,2026-11-23", "NZD,FJD,1.25,2026-11-23", provider="a").succeeded()
    brp.table("NZD,USD,0.56,2026-11-23", provider="b").succeeded()


def set_order(brp, *arguments):
    return brp("order", "set", *arguments, "--reason", "a new contract")


def orders(brp, *options):
    rows = json.loads(brp("order", *options, "--format", "json").succeeded().out)
    return [(row["dataset"], row["series"], row["providers"]) for row in rows]


def test_the_setting_gives_a_new_warehouse_its_first_order_and_leaving_it_unset_changes_nothing(brp, request):
    brp.set(provider_order="b")
    request.getfixturevalue("two_providers")
    brp.set(provider_order=None)
    brp.writeback().succeeded()
    assert (orders(brp), brp.delivered()["NZD/USD"]) == ([("*", "*", "b")], "0.56000000")


@pytest.mark.slow
@pytest.mark.parametrize("flow", ["fx_writeback", "ingest", "carry_forward_monitor", "quality_monitor"])
def test_a_run_under_an_order_that_was_never_stored_does_its_work_and_then_fails(brp, two_providers, flow):
    brp.set(provider_order="b,aa")
    assert "brp order set" in brp.flow(flow).failed("ORDER_DIFFERS").err
    assert (orders(brp), brp.rate("NZD/USD")) == ([("*", "*", "*")], "0.55000000")
    assert len(brp.delivered()) == (4 if flow == "fx_writeback" else 0)


def test_a_worker_whose_setting_is_only_out_of_date_carries_on(brp, request):
    brp.set(provider_order="a,b")
    request.getfixturevalue("two_providers")
    set_order(brp, "b,a", "--yes").succeeded()
    brp.writeback().succeeded()
    assert brp.delivered()["NZD/USD"] == "0.56000000"


def test_a_change_is_shown_first_and_needs_yes(brp, each_warehouse, postgres, two_providers):
    brp.writeback().succeeded()
    shown = set_order(brp, "B").failed("ORDER_UNCONFIRMED").out
    assert "NZD/USD: 0.55 from a to 0.56 from b" in shown
    assert "withdrawn  fx_spot NZD/FJD" in shown
    assert brp.rate("NZD/USD") == "0.55000000"

    brp.set(now="2026-11-23T19:00Z")
    set_order(brp, "b", "--yes").succeeded()
    brp.writeback().succeeded()
    assert brp.delivered() == {"NZD/USD": "0.56000000", "USD/NZD": "1.78571429"}
    assert brp.rate("NZD/USD", "--as-of", "2026-11-23T18:30Z") == "0.55000000"
    assert brp.sql("SELECT set_by, reason FROM market.v_provider_orders WHERE is_in_force")[0][1] == "a new contract"


def test_a_change_that_only_adds_needs_no_yes(brp, request):
    brp.set(provider_order="b")
    request.getfixturevalue("two_providers")
    assert "2 added" in set_order(brp, "b,a").succeeded().out


def test_a_provider_that_is_taken_out_leaves_postgres_although_nothing_replaces_it(brp, postgres, two_providers):
    brp.swaps("NZ,1Y,2026-11-20,3", provider="a").succeeded()
    brp.indices("NZ,,,,2026-Q2,100", provider="a").succeeded()
    tables = "payments.fx_rates", "credit.swap_rates_mirror", "credit.property_indices_mirror"
    for counts in ([4, 1, 1], [0, 0, 0]):
        for flow in ("fx_writeback", "swap_writeback", "property_writeback"):
            brp.flow(flow)
        assert [postgres(f"SELECT COUNT(*) FROM {table}")[0][0] for table in tables] == counts
        set_order(brp, "ecb", "--yes").succeeded()


def test_the_narrowest_order_counts(brp, each_warehouse, two_providers):
    for provider, rate in (("a", 3), ("b", 3.1)):
        brp.swaps(f"NZ,1Y,2026-11-20,{rate}", f"AU,1Y,2026-11-20,{rate}", provider=provider).succeeded()
    set_order(brp, "a", "--yes").succeeded()
    set_order(brp, "b", "--dataset", "swap_curve", "--yes").succeeded()
    set_order(brp, "a,b", "--dataset", "swap_curve", "--series", "au", "--yes").succeeded()
    set_order(brp, "b", "--series", "usdnzd", "--yes").succeeded()
    assert [(row["jurisdiction"], row["provider_id"]) for row in brp.show("swaps")] == [("AU", "a"), ("NZ", "b")]
    for options in ([], ["--on", "2026-11-23"]):
        assert [row["provider_id"] for row in brp.show("fx", *options)] == ["a", "a", "b", "b"]

    brp("order", "clear", "--series", "NZD/USD", "--reason", "over", "--yes").succeeded()
    assert brp.rate("NZD/USD") == "0.55000000"
    assert orders(brp) == [("*", "*", "a"), ("swap_curve", "*", "b"), ("swap_curve", "AU", "a,b")]
    assert len(orders(brp, "--history")) == 6


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "a,rbaa",
        ",",
        "a,*",
        "a --dataset swaps",
        "a --series NZ",
        "a --series NZX/USD",
        "a --dataset fx_spot --series NZ",
    ],
)
def test_a_slip_in_the_command_is_refused(brp, two_providers, arguments):
    set_order(brp, *arguments.split(), "--yes").failed("USAGE", 2)
    assert orders(brp) == [("*", "*", "*")]


def test_a_provider_is_judged_before_it_is_promoted(brp):
    brp.set(provider_order="a")
    for provider, fx, swap in (("trial", 0.75, 5), ("a", 0.55, 3)):
        brp.table(f"NZD,USD,{fx},2026-11-23", provider=provider).succeeded()
        brp.swaps(f"NZ,1Y,2026-11-23,{swap}", provider=provider).succeeded()
    for dataset in ("fx_spot", "swap_curve"):
        set_order(brp, "trial,a", "--dataset", dataset, "--yes").failed("ORDER_JUMPS")
    assert brp.rate("NZD/USD") == "0.55000000"
    set_order(brp, "trial,a", "--yes", "--allow-jumps").succeeded()
    assert brp.rate("NZD/USD") == "0.75000000"
