import json

from tests.fixtures.files import FRIDAY, MONDAY

QUESTIONS = [
    ("fx",),
    ("fx", "NZD/AUD", "--on", "2026-11-20"),
    ("swaps", "--history"),
    ("benchmarks",),
    ("forwards",),
    ("property",),
]


def test_what_was_known_at_a_moment_never_changes(brp, each_warehouse):
    def ask(*options):
        return [json.loads(brp("show", *question, *options, "--format", "json").out or "[]") for question in QUESTIONS]

    first = brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    brp("ingest", "ecb", brp.file(FRIDAY + "\n")).succeeded()
    brp.swaps("NZ,2Y,2026-11-19,3.2").succeeded()
    brp.swaps("NZ,2Y,2026-11-20,5").succeeded()
    brp.indices("NZ,,,,2026-Q2,100").succeeded()
    then = ask()
    assert all(then[:3])

    brp.set(now="2026-11-23T19:00:00Z")
    brp("release", brp.show("holds")[0]["id"], "--reason", "real").succeeded()
    brp("retract", first.run_id, "--reason", "a copy").succeeded()
    brp.set(now="2026-11-23T17:00:00Z")  # A clock that is behind.
    brp("order", "set", "desk", "--reason", "a new contract", "--yes").succeeded()
    brp.indices("NZ,,,,2026-Q2,101").succeeded()
    assert ask("--as-of", "2026-11-24T07:30+13:00") == then != ask()
    assert brp.show("fx", "--as-of", "2026-11-23T17:30Z") == []


def test_a_time_with_no_zone_is_refused(brp):
    brp("show", "fx", "--as-of", "2026-11-23 18:00").failed("USAGE", 2)


def test_explain_leads_from_the_lines_of_the_file_to_the_event(brp, each_warehouse, postgres, bus):
    brp.writeback("ecb", brp.file(MONDAY, "monday.csv")).succeeded()
    brp.table("EUR,NZD,2.01,2026-11-23", provider="ecb").succeeded()
    assert "not been written; the last that was is 0.54479805" in brp("explain", "NZD/USD").succeeded().out
    brp.writeback().succeeded()
    text = brp("explain", "nzdusd").succeeded().out
    for part in (
        "NZD/USD 0.54422886",
        "EUR/USD 1.09390000",
        "monday.csv, line 2",
        "2.00790000, run",
        "replaced",
        "rates are above zero",
    ):
        assert part in text
    assert bus.take()[-1]["detail"]["refresh_id"] in text
    assert f"delivered to local:{bus.name}" in text
    brp("explain", "NZD/FJD").failed("RATE_NOT_FOUND")
