import json
import random
from contextlib import nullcontext
from hashlib import sha256
from itertools import count

import pytest
from prefect.client.schemas.filters import LogFilter

from brp.bootstrap import bootstrap
from brp.categorisation.batches import Categoriser
from brp.core.errors import PlatformError
from tests.categorisation.asking import answers
from tests.faults import processes
from tests.fixtures.up import running
from tests.fixtures.web import wait_for

HEADER = "posting_id,customer_id,description,amount,posted_at,country"


def post(brp, *rows):
    brp(
        "categories", "post", brp.file("\n".join([HEADER, *(f"{row},2026-11-23T03:00Z,NZ" for row in rows), ""]))
    ).succeeded()


def run(brp):
    return brp.flow("categorise").succeeded().out


def ask(brp, warehouse, sql):
    return sorted(tuple(map(str, row)) for row in (warehouse(sql) if warehouse else brp.sql(sql)))


def test_each_posting_is_categorised_and_announced_once_and_a_correction_wins(brp, each_warehouse, bus):
    post(brp, "p1,c1,CALTEX 0042,60", "p1,c1,CALTEX 0042,60", "p2,c1,XQZ,4.5", "p3,c2,CALTEX,10")
    assert "3 postings and 0 corrections; rejected 0; sent 3 events" in run(brp)
    assert "0 postings" in run(brp)
    detail = next(event["detail"] for event in bus.take() if event["detail"]["posting_id"] == "p1")
    assert (detail["idempotency_key"], detail["category_l2"], detail["jurisdiction"]) == (
        sha256(b"p1|starter").hexdigest(),
        "FUEL",
        "NZ",
    )

    brp("categories", "correct", "p1", "eating out/cafe").succeeded()
    post(brp, "p4,c1,CALTEX NEWTON,5", "p5,c2,CALTEX NEWTON,5")
    run(brp)
    later = {event["detail"]["posting_id"]: event["detail"] for event in bus.take()}
    assert {id_: each["category_l2"] for id_, each in later.items()} == {"p1": "CAFE", "p4": "CAFE", "p5": "FUEL"}
    assert later["p1"]["idempotency_key"] != detail["idempotency_key"]
    summary = (
        "SELECT customer_id, category_l1, CAST(total_amount AS INTEGER) FROM risk_customer.v_category_summary_daily"
    )
    assert ask(brp, each_warehouse, summary) == [("c1", "EATING_OUT", "65"), ("c2", "TRANSPORT", "15")]
    metrics = (
        "SELECT total_transactions, auto_rate_pct, correction_rate_pct FROM risk_customer.v_category_metrics_daily"
    )
    assert ask(brp, each_warehouse, metrics) == [("5", "80.00", "20.00")]

    brp.set(now="2026-11-24T18:00:00Z")
    assert ("only 80.00% of 5" in run(brp), "Alert" in run(brp)) == (True, False)
    for role in ("role", "reader_role") if each_warehouse else ():
        with pytest.raises(PlatformError, match="not authorized"):
            each_warehouse("SELECT * FROM risk_customer.v_categorised_current", role=role)


def land(brp, *rows):
    with bootstrap().warehouse.writing() as session:
        names = ("posting_id", "customer_id", "description", "mcc", "arrived_at")
        session.append("risk_customer.postings", [dict(zip(names, row, strict=True)) for row in rows])


def test_a_late_row_is_not_lost_and_a_bad_one_is_rejected_once_until_it_is_mended(brp):
    land(
        brp,
        ("p1", "c", "KFC", None, "2026-11-23"),
        (None, "c", "KFC", None, "2026-11-23"),
        ("p2", "c", "KFC", "x", "2026-11-23"),
    )
    assert "1 posting and 0 corrections; rejected 2" in run(brp)
    land(brp, ("p0", "c", "KFC", None, "2020-01-01"), ("p2", "c", "KFC", "5814", None))
    assert "2 postings and 0 corrections; rejected 0" in run(brp)
    land(brp, ("p1", "c", "KFC", None, None), ("p1", "another", "KMART", None, None))
    assert "0 postings and 0 corrections; rejected 1" in run(brp)
    assert ask(brp, None, "SELECT reason FROM risk_customer.rejected_postings") == [
        ("mcc is not four digits",),
        ("posting_id already stands for another row",),
        ("posting_id is empty",),
    ]


@pytest.mark.slow
def test_no_customer_data_gets_out_even_in_a_crash(brp, prefect, monkeypatch):
    land(brp, ("SECRET1", "SECRET2", "SECRET3 CAFE", None, None), ("SECRET4", "SECRET5", "SECRET6", "SECRET7", None))
    results = [brp.flow("categorise", engine=True).succeeded(), brp.flow("quality_monitor"), brp("report")]
    land(brp, ("SECRET8", "c", "SECRET9", None, None))
    monkeypatch.setattr("brp.categorisation.merchants.without_noise", int)
    results.append(brp.flow("categorise", engine=True).failed("INTERNAL_ERROR"))
    wait_for(lambda: any("ValueError in" in log.message for log in prefect.read_logs(LogFilter())))
    pages = [page.read_text() for page in brp.folder.rglob("*.html")]
    outside = [brp.show(each) for each in ("rejects", "events", "alerts", "runs")]
    assert "SECRET" not in repr(
        [results, pages, outside, prefect.read_logs(LogFilter()), prefect.read_artifacts(), prefect.read_flow_runs()]
    )


def labels(brp, chance, size, wrong=0.0):
    """Merchants whose trade shows in a word that the starter tables do not know."""
    trades = {"KAI": "EATING_OUT,RESTAURANT", "WAKA": "TRANSPORT,TAXI", "PUKAPUKA": "SHOPPING,"}
    rows = []
    for _ in range(size):
        name, (word, category) = "".join(chance.choices("BDFGHLMOU", k=6)), chance.choice(list(trades.items()))
        rows.append(f"{name} {word},{chance.choice(list(trades.values())) if chance.random() < wrong else category}")
    return brp(
        "categories", "label", brp.file("\n".join(["description,category_l1,category_l2", *rows, ""]))
    ).succeeded()


def guess(brp):
    (row,) = json.loads(brp("categorise", brp.file("description\nZEST WAKA\n"), "--format", "json").succeeded().out)
    return row["category_l2"], row["routing"], row["model_version"][0]


def test_a_challenger_is_promoted_only_if_it_wins_and_can_be_rolled_back(brp, each_warehouse):
    assert "too few" in brp.flow("retrain").succeeded().out
    labels(brp, random.Random(1), 500)
    assert "added before" in labels(brp, random.Random(1), 500).out
    assert "is the new champion" in brp.flow("retrain").succeeded().out
    assert guess(brp) == ("TAXI", "AUTO", "v")
    # The model has no labels of bars, and must not turn one into the only kind of eating out that it knows.
    assert answers(brp, "description", [("KAI TAVERN",)]) == [("purchase", "EATING_OUT/BAR", None)]
    labels(brp, random.Random(2), 300, wrong=0.3)
    assert "did not win" in brp.flow("retrain").succeeded().out

    loser, winner = json.loads(brp("categories", "models", "--format", "json").succeeded().out)
    assert (loser["outcome"], winner["card"]["trained_on"], winner["card"]["challenger"]["accuracy"]) == (
        "rejected",
        400,
        1,
    )
    brp("categories", "restore", loser["model_version"], "--reason", "x").failed("ID_NOT_FOUND")
    brp("categories", "restore", "starter", "--reason", "complaints").succeeded()
    assert ("too few" in brp.flow("retrain").out, guess(brp)) == (True, (None, "OTHER", "s"))

    assert "does not show that it is better" in loser["reason"]
    brp("categories", "promote", winner["model_version"], "--reason", "x").failed("ID_NOT_FOUND")
    brp("categories", "promote", loser["model_version"], "--reason", "checked a sample").succeeded()
    newest = json.loads(brp("categories", "models", "--format", "json").succeeded().out)[0]
    assert (newest["reason"], newest["decided_by"] != loser["decided_by"]) == ("checked a sample", True)
    assert guess(brp) == ("TAXI", "AUTO", "v")


def test_the_bank_s_model_keeps_to_its_labels_and_is_not_sure_of_names_unlike_them(brp):
    trades = {"TAVERN": "EATING_OUT,RESTAURANT", "WHARE": "HOME,GARDEN", "WAKA": "TRANSPORT,TAXI"}
    chance, rows = random.Random(1), ["description,category_l1,category_l2", "J MCDONALD,EDUCATION,TUITION"]
    for trade in chance.choices(list(trades), k=400):
        rows.append(f"{''.join(chance.choices('AEHKMNOPRTU', k=6))} {trade},{trades[trade]}")
    brp("categories", "label", brp.file("\n".join([*rows, ""]))).succeeded()
    assert "is the new champion" in brp.flow("retrain").succeeded().out
    labelled = next(row.partition(",")[0] for row in rows if "TAVERN" in row)
    names = [labelled, "RIMU WAKA", "GOLDEN SUSHI", "MCDONALD JONES HOMES", "PINTEREST ADS", "BLUE WIDGETS"]
    found = [category for _, category, _ in answers(brp, "description", [(name,) for name in names])]
    assert found == ["EATING_OUT/RESTAURANT", "TRANSPORT/TAXI", "EATING_OUT/FAST_FOOD", None, None, None]


@pytest.mark.slow
def test_killed_at_any_call_it_categorises_each_posting_once_and_announces_it(brp, bus):
    for number in count(1):
        post(brp, *(f"{number}-{n},c,KFC,1" for n in range(12)))
        status = processes.finish(processes.start("categorise", kill_at=number))
        run(brp)
        assert {event["detail"]["posting_id"] for event in bus.take()} == {f"{number}-{n}" for n in range(12)}
        assert brp.sql("SELECT COUNT(*) FROM risk_customer.categorised_transactions") == [(12 * number,)]
        if status != processes.KILLED:
            break
    assert (status, number > 8) == (0, True)


@pytest.mark.slow
def test_under_brp_up_a_new_posting_is_announced(brp, bus):
    brp.set(postings_table="risk_customer.postings")
    with running(brp.folder) as up:
        for id_ in ("p1", "p2"):
            post(brp, f"{id_},c,KFC,1")
            assert [event["detail"]["posting_id"] for event in wait_for(bus.take)] == [id_]
        assert (up.ctrl_c(), "Traceback" in up.output) == (0, False)


def test_a_correction_does_not_spread_to_another_payee_with_the_same_generic_words(brp):
    post(brp, "p1,c,TRANSFER TO 12-3456-0001111-00,1")
    run(brp)
    brp("categories", "correct", "p1", "HOME/RENT").succeeded()
    post(brp, "p2,c,TRANSFER TO 12-3456-0001111-00,1", "p3,c,TRANSFER TO 06-0101-0999999-00,1")
    run(brp)
    found = ask(brp, None, "SELECT posting_id, category_l1 FROM risk_customer.v_categorised_current")
    assert found == [("p1", "HOME"), ("p2", "HOME"), ("p3", "TRANSFERS")]


def test_a_correction_of_a_shop_that_only_resembles_a_chain_does_not_spread_to_the_chain(brp):
    post(brp, "p1,c,TARGET ARCHERY,20")
    run(brp)
    brp("categories", "correct", "p1", "ENTERTAINMENT/EVENTS").succeeded()
    post(brp, "p2,c,TARGET ARCHERY,20", "p3,c,TARGET 5123,20")
    run(brp)
    found = ask(brp, None, "SELECT posting_id, category_l1, merchant_name FROM risk_customer.v_categorised_current")
    assert found == [
        ("p1", "ENTERTAINMENT", "Target Archery"),
        ("p2", "ENTERTAINMENT", "Target Archery"),
        ("p3", "SHOPPING", "Target"),
    ]


def test_postings_are_not_added_where_the_flow_would_never_look(brp):
    brp.set(postings_table="ledger.postings")
    brp("categories", "post", brp.file("posting_id,customer_id,description\np1,c1,COLES\n")).failed("USAGE", 2)
    assert brp.sql("SELECT COUNT(*) FROM risk_customer.postings") == [(0,)]


def poll(brp, monkeypatch, times, before_each=lambda number: None):
    """Have the flow poll so many times. Give whether each was a sweep, and the pauses between them."""
    sweeps, pauses, categorise_batch = [], [], Categoriser.categorise_batch

    def watched(categoriser, enricher, is_sweep):
        before_each(len(sweeps))
        sweeps.append(is_sweep)
        return categorise_batch(categoriser, enricher, is_sweep)

    monkeypatch.setattr(Categoriser, "categorise_batch", watched)
    monkeypatch.setattr("flows.categorise.until_stopped", lambda _: nullcontext(lambda: len(sweeps) == times))
    monkeypatch.setattr("flows.categorise.sleep_unless", lambda _, seconds: pauses.append(seconds))
    brp.flow("categorise", seconds=None).succeeded()
    return sweeps, pauses


def test_polling_slows_while_nothing_comes_and_quickens_when_something_does(brp, monkeypatch):
    _, pauses = poll(brp, monkeypatch, 8, lambda number: number == 6 and post(brp, "p1,c1,COUNTDOWN,5"))
    assert pauses == [3, 6, 12, 24, 40, 40, 3]


def test_under_steady_postings_the_sweep_ends_and_drift_is_looked_for(brp, monkeypatch):
    post(brp, "p,c1,XQZ,5")
    run(brp)
    brp.set(now="2026-11-24T18:00:00Z")
    sweeps, _ = poll(brp, monkeypatch, 3, lambda number: post(brp, f"p{number},c1,COUNTDOWN,5"))
    assert (sweeps, [alert["kind"] for alert in brp.show("alerts")]) == ([True, False, False], ["categorisation_drift"])


def test_the_daily_summary_has_spending_less_refunds_and_no_income_or_transfers(brp, each_warehouse, bus):
    rows = [
        "p1,c,COLES SUPERMARKETS PAY,1800,credit",
        "p2,c,COLES 0584,84.20,debit",
        "p3,c,KMART,50,debit",
        "p4,c,KMART,20,credit",
        "p5,c,REFUND KMART,5,",
        "p6,c,COLES MASTERCARD BPAY,300,debit",
        "p7,c,CASH DEPOSIT,100,credit",
    ]
    file = brp.file("\n".join(["posting_id,customer_id,description,amount,direction", *rows, ""]))
    brp("categories", "post", file).succeeded()
    run(brp)
    summary = "SELECT category_l1, CAST(100 * total_amount AS INTEGER) FROM risk_customer.v_category_summary_daily"
    assert ask(brp, each_warehouse, summary) == [("GROCERIES", "8420"), ("SHOPPING", "2500")]
    assert {event["detail"]["category_l1"] for event in bus.take()} >= {"INCOME", "TRANSFERS", "CASH"}


def test_a_correction_of_a_shop_does_not_reach_the_wages_that_it_pays(brp):
    post(brp, "p1,c,COLES 0584,10")
    run(brp)
    brp("categories", "correct", "p1", "EATING_OUT/CAFE").succeeded()
    post(brp, "p2,c,COLES 0584,-10", "p3,c,COLES PAY,-1800")
    run(brp)
    found = ask(brp, None, "SELECT posting_id, category_l1 FROM risk_customer.v_categorised_current")
    assert found == [("p1", "EATING_OUT"), ("p2", "EATING_OUT"), ("p3", "INCOME")]
