"""Someone who wants only rates meets nothing of the extras."""

import json
import re
import sys

import pytest

from tests.fixtures.manual import page

OF_AN_EXTRA = re.compile(r"\bticks?\b|tick_|categor|kafka|iceberg|posting|\bextras?\b", re.IGNORECASE)


@pytest.fixture
def no_extras(monkeypatch):
    for library in ("confluent_kafka", "xgboost"):
        monkeypatch.setitem(sys.modules, library, None)


def findings(brp):
    return {row["check"]: row for row in json.loads(brp("doctor", "--format", "json").out)}


def test_the_help_the_doctor_and_the_runbook_say_nothing_of_them(brp, no_extras):
    said = brp("--help").succeeded().out + brp("doctor").succeeded().out + page("runbook")
    assert OF_AN_EXTRA.findall(said) == []


def test_their_hidden_commands_say_what_is_missing(brp, no_extras):
    brp("ticks", "stats").failed("EXTRA_MISSING")
    brp("categorise", brp.file("description\nCOLES 0042\n")).failed("EXTRA_MISSING")


def test_the_doctor_finds_fault_with_one_that_is_configured_but_not_installed(brp, no_extras):
    brp.set(kafka_bootstrap_servers="127.0.0.1:9092", postings_table="risk_customer.postings")
    found = findings(brp)
    assert [found[extra]["error_code"] for extra in ("ticks", "categorisation")] == ["EXTRA_MISSING"] * 2


def test_each_is_mentioned_once_it_is_installed(brp, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert set(re.findall(r"\b(?:ticks|categorise|categories)\b", brp("--help").out)) == {"ticks"}
    assert findings(brp).keys() & {"ticks", "categorisation"} == {"ticks"}
