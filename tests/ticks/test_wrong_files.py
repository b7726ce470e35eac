"""A file of another size is refused, and one that got in can be withdrawn."""

import pytest

from brp.ticks import retracting, upkeep
from tests.ticks.samples import as_json, bond, counts, fx, replay, table, ticks

COUNT = "SELECT count(*) AS n FROM fx_rates"


def run_of(rate, count=108, start=60, **others):
    return [fx(start + n, rate, **others) for n in range(count)]


def named(brp, name, records):
    return brp("ticks", "replay", brp.file(b"\n".join(map(as_json, records)), name))


@pytest.mark.parametrize("known", ["ticks", "inverse ticks", "a rate"])
def test_another_pair_s_ticks_are_refused_whole(brp, known):
    if known == "a rate":
        brp.table("EUR,USD,1.0939,2026-11-16", "EUR,NZD,2.0079,2026-11-16").succeeded()
    else:
        replay(brp, fx(9000) if known == "ticks" else fx(9000, 1.8355, "USDNZD")).succeeded()
    before = counts(brp)
    error = replay(brp, bond(), *run_of(0.6617)).failed("TICKS_WRONG_SIZE").err
    assert ("108 ticks of NZDUSD are of another size: 0.6617" in error, "had 0.544" in error, counts(brp)) == (
        True,
        True,
        before,
    )
    brp("ticks", "replay", max(brp.folder.glob("file*")), "--allow-jumps").succeeded()


def test_a_file_that_is_upside_down_is_refused_with_nothing_known(brp):
    assert "usually 0.35 to 0.95" in replay(brp, *run_of(1.8355)).failed("TICKS_WRONG_SIZE").err


def test_a_wrong_hour_is_flagged_and_a_jump_that_lasts_is_believed(brp):
    brp.table("NZD,USD,0.5448,2026-11-20T12:00:00Z").succeeded()
    assert (
        "10 of them flagged"
        in replay(brp, *run_of(0.5448, start=90_000 * 3), *run_of(0.66, 10, 280_000)).succeeded().out
    )
    brp.table("USD,CHF,1.02,2026-11-19T12:00:00Z", "USD,CHF,0.86,2026-11-20T12:00:00Z", provider="other").succeeded()
    for hold in brp.show("holds"):
        brp("release", hold["id"], "--reason", "true").succeeded()
    assert "of them flagged" not in replay(brp, *run_of(0.86, start=350_000, pair="USDCHF")).succeeded().out


def test_a_retracted_file_leaves_every_answer_but_not_the_past_and_can_be_replayed_again(brp):
    named(brp, "good.jsonl", run_of(0.5448, 5, 600)).succeeded()
    named(brp, "wrong.jsonl", [*run_of(0.56, 6), bond()]).succeeded()
    assert upkeep.compact(table(), 2) == 1
    brp.set(now="2026-11-23T18:01:00Z")
    assert "dry run" in brp("ticks", "retract", "wrong.jsonl", "--reason", "x", "--dry-run").succeeded().out
    assert counts(brp) == (11, 1, 0)
    brp("ticks", "retract", "wrong.jsonl", "--reason", "the wrong pair").succeeded()
    assert (counts(brp), ticks(brp, "bars")[-1]["close"]) == ((5, 0, 0), "0.54480000")
    assert ticks(brp, "stats")[0]["fx_newest_at"] == "2026-11-23T17:50:00+00:00"
    assert [ticks(brp, "sql", COUNT, "--as-of", f"2026-11-23T18:0{n}Z")[0]["n"] for n in (0, 1)] == [11, 5]
    assert ticks(brp, "bars", "--as-of", "2026-11-23T18:00Z")[-1]["close"] == "0.56000000"
    assert [row["reason"] for row in brp.show("changes") if row["kind"] == "tick retraction"] == ["the wrong pair"]
    brp("ticks", "retract", "wrong.jsonl", "--reason", "again").failed("RUN_NOT_FOUND")
    brp("ticks", "replay", "wrong.jsonl").succeeded()
    brp.flow("tick_maintenance").succeeded()
    assert counts(brp) == (11, 1, 0)


def test_of_two_files_of_one_name_only_the_one_that_is_meant_goes(brp):
    for start in (600, 60):
        named(brp, "quotes.jsonl", run_of(0.5448, start // 60, start)).succeeded()
    (brp.folder / "quotes.jsonl").rename("moved")
    brp("ticks", "retract", "quotes.jsonl", "--reason", "x").failed("FILE_AMBIGUOUS")
    (brp.folder / "moved").rename("quotes.jsonl")
    brp("ticks", "retract", "quotes.jsonl", "--reason", "x").succeeded()
    assert counts(brp)[0] == 10


def test_a_file_whose_bytes_were_never_replayed_retracts_nothing(brp):
    named(brp, "quotes.jsonl", run_of(0.5448, 3)).succeeded()
    brp("ticks", "retract", brp.file("other", "b/quotes.jsonl"), "--reason", "x").failed("FILE_AMBIGUOUS")
    brp("ticks", "retract", "c/quotes.jsonl", "--reason", "x").failed("FILE_UNREADABLE")
    assert counts(brp)[0] == 3


@pytest.mark.parametrize(("first", "second", "left"), [("half", "whole", 8), ("whole", "half", 5)])
def test_a_tick_stays_until_every_file_that_brought_it_is_retracted(brp, first, second, left):
    named(brp, "half", [*run_of(0.5448, 4), fx(1, 0.545)]).succeeded()
    named(brp, "whole", run_of(0.5448, 8)).succeeded()
    brp.set(now="2026-11-23T18:01:00Z")
    for name, count in ((first, left), (second, 0)):
        brp("ticks", "retract", name, "--reason", "x").succeeded()
        assert (counts(brp)[0], ticks(brp, "sql", COUNT, "--as-of", "2026-11-23T18:00Z")) == (count, [{"n": 9}])


def test_a_retraction_keeps_to_its_namespace(brp):
    for namespace in ("market_data", "trial"):
        brp.set(iceberg_namespace=namespace)
        named(brp, "quotes.jsonl", run_of(0.5448, 3)).succeeded()
    brp("ticks", "retract", "quotes.jsonl", "--reason", "x").succeeded()
    brp.set(iceberg_namespace="market_data")
    brp.flow("tick_maintenance").succeeded()
    assert counts(brp)[0] == 3


def test_under_the_rule_it_waits_and_takes_only_what_was_proposed(brp):
    brp.set(second_person="on")
    named(brp, "wrong.jsonl", run_of(0.56, 6)).succeeded()
    proposed = brp("ticks", "retract", "wrong.jsonl", "--reason", "wrong").succeeded()
    brp.set(now="2026-11-23T18:01:00Z")
    named(brp, "wrong.jsonl", run_of(0.56, 2, 10)).succeeded()
    assert counts(brp)[0] == 8
    brp.approved(proposed)
    assert counts(brp)[0] == 2


def test_a_retraction_that_is_cut_short_doubles_nothing_and_maintenance_finishes_it(brp, monkeypatch):
    named(brp, "wrong.jsonl", run_of(0.56, 6)).succeeded()
    brp.set(now="2026-11-23T18:01:00Z")
    with monkeypatch.context() as patch:
        patch.setattr(retracting, "_describe_what_is_left", lambda *_: open("/no/such/disk"))  # noqa: PTH123, SIM115
        brp("ticks", "retract", "wrong.jsonl", "--reason", "wrong").failed("ICEBERG_FAILED")
    for left in (6, 0):
        assert (counts(brp)[0], ticks(brp, "sql", COUNT, "--as-of", "2026-11-23T18:00Z")) == (left, [{"n": 6}])
        brp.flow("tick_maintenance").succeeded()
