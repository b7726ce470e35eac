"""Fails each outside call of each flow in turn, in each of three ways, and checks the promises after a clean run.

Each case is the next day or quarter in the same warehouse. On DuckDB every call is tried but the queries, which are
sampled; on Snowflake's stand-in, which is far slower, one call. TEST_SWEEP=full tries every call on both.
"""

import os
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from itertools import count
from unittest.mock import patch

import pytest

from brp.bootstrap import bootstrap
from brp.delivery import journal
from brp.outbox.alerts import Alert
from brp.outbox.messages import raise_alerts
from brp.sources.request import LoadRequest
from tests.faults import processes
from tests.faults.injection import MODES, Fault, is_query, run_flow
from tests.fixtures.aws import Bus

pytestmark = pytest.mark.slow
AUDIT = """
CREATE TABLE audit (n serial, transaction bigint DEFAULT txid_current(), old jsonb, new jsonb);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN INSERT INTO public.audit (old, new) VALUES (to_jsonb(OLD), to_jsonb(NEW)); RETURN NULL; END';
"""
TRIGGER = "CREATE TRIGGER noted AFTER INSERT OR UPDATE OR DELETE ON {} FOR EACH ROW EXECUTE FUNCTION note()"


class Subject:
    """A flow, and the three rows of each case. Their values rise with every version, so a fall is a step back."""

    def __init__(self, flow, dataset, view, table, value, header, rows):
        self.flow, self.dataset, self.view, self.table, self.value = flow, dataset, view, table, value
        self.header, self.rows = header, rows
        self.loads, self.delivers = flow.endswith("ingest"), flow != "ingest"


def weekday(case):
    return date(2020, 1, 6) + timedelta(weeks=case // 5, days=case % 5)


FX = ("fx_spot", "market.v_fx_spot_history", "payments.fx_rates", "mid_rate", "pair,date,mid_rate")
SUBJECTS = [
    Subject("ingest", *FX, lambda case: [f"EUR{quote},{weekday(case)}" for quote in ("USD", "GBP", "CHF")]),
    Subject("fx_writeback", *FX, lambda case: [f"EUR{quote},{weekday(case)}" for quote in ("USD", "GBP", "CHF")]),
    Subject("deployed ingest", *FX, lambda case: [f"EUR{quote},{weekday(case)}" for quote in ("USD", "GBP", "CHF")]),
    Subject(
        *("swap_writeback", "swap_curve", "market.v_swap_curve", "credit.swap_rates_mirror", "rate_pct"),
        "jurisdiction,tenor,date,rate",
        lambda case: [f"NZ,{years}Y,{weekday(case)}" for years in (1, 2, 3)],
    ),
    Subject(
        *("property_writeback", "property_indices", "market.v_property_indices", "credit.property_indices_mirror"),
        *("index_value", "jurisdiction,region,index_period,index_value"),
        lambda case: [f"NZ,{region} {case},2019-Q1" for region in "ABC"],
    ),
]


class Sweep:
    def __init__(self, brp, subject, postgres, bus, web):
        self.brp, self.subject, self.postgres, self.bus, self.web = brp, subject, postgres, bus, web
        self.cases, self.versions, self.struck = count(), count(1), 0
        postgres(AUDIT + TRIGGER.format(subject.table))
        unit = 'rate_unit = "percent"' if subject.dataset == "swap_curve" else ""
        mapping = f'[vendor]\ndataset = "{subject.dataset}"\nurl = "{web.url}"\n{unit}'
        brp.set(providers=brp.file(mapping), platform_bus=bus.name, required_pairs="EUR/USD")
        self.download = {"sources": [LoadRequest(source="vendor")]}

    def publish(self, case):
        """With one bad row, which is of no curve."""
        self.value = 1 + Decimal(next(self.versions)) / 10_000
        rows = [f"{row},{self.value}" for row in self.subject.rows(case)]
        bad = self.subject.rows(case)[0].replace("EUR", "QQQ").replace("NZ,", "AU,") + f",bad {self.value}"
        self.web.answers = ["\n".join([self.subject.header, *rows, bad, ""])]
        if not self.subject.loads:
            assert run_flow("ingest", self.download) is None

    def case(self, mode, number):
        """Whether the flow made that many calls."""
        subject, case = self.subject, next(self.cases)
        self.brp.set(now=f"{weekday(case)}T12:00:00Z")
        parameters = self.download if subject.loads else {}
        self.publish(case)
        self.fault = Fault(mode, number)
        if mode == "kill":
            has_struck = processes.finish(processes.start(subject.flow, parameters, number)) == processes.KILLED
        else:
            run_flow(subject.flow, parameters, self.fault)
            has_struck = self.fault.has_struck
        assert {self.in_warehouse(), self.in_target()} <= {0, 3}, "a batch is half visible"
        if not subject.loads and case % 2:
            self.publish(case)  # A correction comes before the next run.
        assert run_flow(subject.flow, parameters) is None
        if subject.loads and subject.delivers:  # The backstop, which an automation or the schedule starts.
            assert run_flow("fx_writeback", {}) is None
        self.check_rows()
        if subject.delivers:
            self.check_delivery()
        return has_struck

    def ask(self, sql):
        with bootstrap().warehouse.reading() as session:
            session.refresh(self.subject.dataset)
            return session.run(sql)[1]

    def in_warehouse(self):
        column = self.subject.value.removesuffix("_pct")
        return self.ask(f"SELECT COUNT(*) FROM {self.subject.view} WHERE {column} = {self.value}")[0][0]

    def in_target(self):
        subject = self.subject
        return self.postgres(f"SELECT COUNT(*) FROM {subject.table} WHERE {subject.value} = {self.value}")[0][0]

    def check_rows(self):
        column = self.subject.value.removesuffix("_pct")
        ((stored, rejected, miscounted),) = self.ask(f"""
            SELECT
                (SELECT COUNT(*) FROM market_raw.{self.subject.dataset} WHERE {column} = {self.value}),
                (SELECT COUNT(*) FROM market.v_rejected_rows WHERE raw_row LIKE '%bad {self.value}'),
                (SELECT COUNT(*) FROM market.v_ingestion_log
                    WHERE stored + unchanged + skipped + rejected + held NOT IN (0, 4))
        """)
        assert (stored, rejected, miscounted, self.in_warehouse()) == (3, 1, 0, 3), "a row is not accounted for once"

    def check_delivery(self):
        value, events = self.subject.value, [event["detail"] for event in self.bus.take()]
        changes = self.postgres("WITH taken AS (DELETE FROM audit RETURNING *) SELECT transaction, old, new FROM taken")
        announced = {event["refresh_id"]: event for event in events}
        assert self.in_target() == 3, "the target lacks a row"
        assert len(announced) == len({transaction for transaction, *_ in changes}), "commits and events differ"
        assert all(event == announced[event["refresh_id"]] for event in events), "an event changed when it was resent"
        assert set(Counter(transaction for transaction, *_ in changes).values()) == {3}, "a commit was partial"
        assert all(old is None or old[value] < new[value] for _, old, new in changes), "an older version came back"
        if "refresh_id" in changes[0][2]:
            assert set(announced) == {new["refresh_id"] for *_, new in changes}, "commits and events differ"

    def run(self, mode, is_thorough=True, only=""):
        """The number of calls, and of those that were failed."""
        self.brp.set(now=f"{weekday(first := next(self.cases))}T12:00:00Z")
        self.publish(first)
        run_flow(self.subject.flow, self.download if self.subject.loads else {})
        self.postgres("DELETE FROM audit")
        self.bus.take()
        self.case("after" if mode == "kill" else mode, 10**6)
        calls = self.fault.calls
        numbers = [number for number, call in enumerate(calls, 1) if call.startswith(only)]
        if os.environ.get("TEST_SWEEP") == "full":
            tried = numbers
        elif is_thorough:
            queries = [number for number in numbers if is_query(calls[number - 1].partition(": ")[2])]
            tried = sorted({*numbers} - {*queries} | {*queries[::10]})
        else:
            tried = [numbers[len(numbers) // 2]]
        for number in tried:
            try:
                self.struck += self.case(mode, number)
            except AssertionError as error:
                error.add_note(f"with call {number} failed {mode}: {calls[number - 1]}")
                raise
        assert self.struck == len(tried), "a fault did not strike"
        return len(calls), len(tried)


@pytest.fixture
def sweep(brp, postgres, aws, web, monkeypatch):
    monkeypatch.setattr("brp.warehouse.snowflake.lock.LAPSES_AFTER_SECONDS", 0)
    bus = Bus(aws)
    brp.set(event_bus=bus.name)
    return lambda subject: Sweep(brp, subject, postgres, bus, web)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.flow)
def test_no_failed_call_breaks_a_promise(each_warehouse, sweep, subject, mode, record_property):
    # The two halves of a deployed load have every call tried by themselves, so here only Postgres's and AWS's are.
    only = ("postgres", "aws") if subject.loads and subject.delivers else ""
    calls, tried = sweep(subject).run(mode, is_thorough=not each_warehouse, only=only)
    record_property("calls", f"{tried} of {calls}")
    assert calls >= 5


@pytest.mark.parametrize("belief", [True, False], ids=["invents", "loses"])
def test_the_sweep_fails_if_the_outbox_is_broken_on_purpose(sweep, belief):
    """With a wrong belief about changes that were in doubt, or with none at all."""
    broken = (
        patch("brp.delivery.write_back.has_committed", return_value=True)
        if belief
        else patch.object(journal, "unfinished", return_value=journal.Unfinished({}, has_events=True, next_seq=1))
    )
    with broken, pytest.raises(AssertionError, match="commits and events differ"):
        sweep(SUBJECTS[1]).run("before" if belief else "after", only="postgres: commit")


@pytest.mark.parametrize("mode", MODES)
def test_no_failed_call_loses_an_alert_for_any_destination_or_repeats_one_that_was_not_in_doubt(
    brp, topic, hooks, mode
):
    """Only the destination whose call, or whose mark, went wrong may have an alert twice."""
    recipients = [topic, *hooks(2)]
    for number in count(1):
        platform, alert = bootstrap(), Alert("fx_stale", str(number), f"Case {number}.")
        raise_alerts(platform.warehouse, [alert], platform.alert_destinations, platform.now())
        if mode == "kill":
            has_struck = processes.finish(processes.start("send_alerts", {}, number)) == processes.KILLED
        else:
            run_flow("send_alerts", {}, fault := Fault(mode, number))
            has_struck = fault.has_struck
        assert run_flow("send_alerts", {}) is None
        received = [[text.partition("\n")[0] for _, text in each.take()] for each in recipients]
        assert all(set(texts) == {alert.message} and len(texts) <= 2 for texts in received), number
        assert mode == "kill" or sum(map(len, received)) <= 4, number  # A kill can catch every one in doubt.
        if not has_struck:
            break
    assert number > 9
    assert mode == "kill" or sum(call.startswith("webhook") for call in fault.calls) == 2
