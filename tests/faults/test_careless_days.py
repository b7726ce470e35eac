"""Random loads, slips, decisions, settings and clock moves. Rule 11 must hold in the views and in Postgres."""

import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from itertools import permutations
from unittest.mock import patch

import pytest

from brp.core.calendars import Calendar
from tests.faults.injection import run_flow
from tests.faults.rate_model import Claim, Model, with_crosses

DOLLARS = {"USD": 1, "NZD": 0.55, "AUD": 0.66, "EUR": 1.1, "FJD": 0.44, "WST": 0.36, "TOP": 0.42, "PGK": 0.24}
LAYOUTS = {"a": ["NZD/USD", "AUD/USD"], "b": ["EUR/NZD", "EUR/USD", "EUR/AUD"], "trial": ["NZD/USD", "NZD/AUD"]}
MAJORS = {"NZD", "AUD", "USD", "EUR"}
TENORS = {"1Y": 3.0, "2Y": 3.2, "5Y": 3.6}
SERVED = """
SELECT 'fx', base_currency, quote_currency, CAST(valid_at AS DATE), mid_rate FROM market.v_fx_spot_current
UNION ALL SELECT 'swap', tenor, CAST(rate_date AS VARCHAR), rate_date, rate FROM market.v_swap_curve
UNION ALL (
    SELECT 'swap', tenor, 'newest', rate_date, rate FROM market.v_swap_curve QUALIFY rate_date = MAX(rate_date) OVER ()
)
UNION ALL SELECT 'index', 'NZ', index_period, rate_date, index_value FROM market.v_property_indices
UNION ALL (
    SELECT 'index', 'NZ', 'newest', rate_date, index_value FROM market.v_property_indices ORDER BY 4 DESC LIMIT 1
)
"""
DELIVERED = """
SELECT 'fx', base_currency, quote_currency, (valid_at AT TIME ZONE 'UTC')::date, mid_rate FROM payments.fx_rates
UNION ALL SELECT 'swap', tenor_months / 12 || 'Y', curve_date::text, curve_date, rate_pct FROM credit.swap_rates_mirror
UNION ALL SELECT 'index', 'NZ', index_period, NULL, index_value FROM credit.property_indices_mirror
"""


class Monday:
    """A careless team. Each method that is a move says whether a person has signed for its effect."""

    def __init__(self, brp, postgres, seed, today=None):
        self.brp, self.postgres, self.chance = brp, postgres, random.Random(seed)
        self.model, self.today, self.hour = Model(["a", "b"], DOLLARS), today or date(2026, 9, 1), 10
        self.answers, self.slip, self.tally, self.has_signed = {}, None, Counter(), False
        brp.set(provider_order="a,b")
        brp.set(now=None) if today else self.set_clock()
        for provider in LAYOUTS:
            self.load_fx(provider, self.true_fx(LAYOUTS[provider]))
        self.load_curve("a", TENORS)
        self.load_index("a", {"2025-Q3": 100, "2025-Q4": 101, "2026-Q1": 102})

    def play(self, moves, only_slips=False):
        weights = {self.sound_load: 5, self.fx_slip: 5, self.curve_slip: 3, self.index_slip: 1, self.echo: 2}
        weights |= {self.decide: 2, self.retract: 1, self.reorder: 1, self.mistype_setting: 1, self.move_clock: 4}
        if only_slips:
            weights = dict.fromkeys([self.fx_slip, self.curve_slip, self.index_slip, self.move_clock], 1)
        before = self.deliver()
        for number in range(moves):
            (move,) = self.chance.choices(list(weights), list(weights.values()))
            is_signed = move()
            after = self.deliver()
            self.tally[move.__name__] += 1
            judged = {series: rate for series, rate in before.items() if series not in self.not_judged}
            found = [] if is_signed else list(self.model.violations(judged, after))
            assert not found, f"rule 11 broke at move {number}, {move.__name__}: {found}"
            before = after
        for moment, answer in self.answers.items():
            assert self.brp.show("fx", "--as-of", moment) == answer

    def deliver(self):
        """Run the write-backs, check that Postgres has what the views have, and give that."""
        for flow in ("fx_writeback", "swap_writeback", "property_writeback"):
            run_flow(flow, {})
        served = {(*key,): (date.fromisoformat(day), float(value)) for *key, day, value in self.brp.sql(SERVED)}
        delivered = {(*key,): (day, float(value)) for *key, day, value in self.postgres(DELIVERED)}
        fresh = {("fx", r["base_currency"], r["quote_currency"]) for r in self.brp.show("fx") if not r["is_stale"]}
        for series in served.keys() | delivered.keys():
            if series in fresh or (series[0] != "fx" and series[2] != "newest"):
                assert delivered[series][1] == served[series][1], series
            elif series[0] == "fx":
                assert series in served, f"{series} is only in Postgres"
        # An island currency's AUD rate only follows from others, and its rates may come and go once they are stale.
        islands = (("fx", *pair) for pair in permutations(DOLLARS, 2) if not {*pair} <= MAJORS)
        self.not_judged = {each for each in islands if "AUD" in each or each not in fresh}
        if not self.has_signed:
            self.check_against_the_truth(served | {key: row for key, row in delivered.items() if key[0] == "fx"})
        return served

    def check_against_the_truth(self, served):
        """Until someone signs, or two providers slip alike, every served NZD and AUD rate is close to the true one."""
        for series, (day, value) in served.items():
            if series[0] == "fx" and {*series[1:]} <= MAJORS:
                is_wrong = self.model.is_wrong(series, day, value)
                assert not is_wrong or self.model.is_agreed(series, day, value), f"rule 11 broke: {series} {value}"

    # Loads.

    def true_fx(self, pairs):
        noise = self.chance.uniform
        return {(*pair.split("/"),): DOLLARS[pair[:3]] / DOLLARS[pair[4:]] * noise(0.997, 1.003) for pair in pairs}

    def load_fx(self, provider, quotes, day=None):
        """The team's FX rates are fetched, so that they can bear each other out."""
        day = day or self.today
        rows = (f"{base},{quote},{rate:.6f},{day}" for (base, quote), rate in quotes.items())
        return self.note(provider, day, with_crosses(quotes), self.brp.fetch(*rows, provider=provider))

    def load_curve(self, provider, rates):
        rates = {tenor: rate + self.chance.uniform(0, 0.001) for tenor, rate in rates.items()}
        result = self.brp.swaps(*(f"NZ,{t},{self.today},{rate:.6f}" for t, rate in rates.items()), provider=provider)
        values = {("swap", tenor): rate for tenor, rate in rates.items()}
        return self.note(provider, self.today, values, result)

    def load_index(self, provider, values):
        result = self.brp.indices(*(f"NZ,,,,{period},{value}" for period, value in values.items()), provider=provider)
        return self.note(provider, self.today, {}, result)

    def note(self, provider, day, values, result):
        assert result.status == 0 or result.err.startswith(("ORDER_DIFFERS", "NO_GOOD_ROWS")), result.err
        if result.run_id:
            self.model.claims.append(Claim(provider, day, values, result.run_id))
        self.tally["held"] += " held" in result.out
        return result

    def provider(self):
        return self.chance.choice(list(LAYOUTS))

    # Moves.

    def sound_load(self):
        provider = self.provider()
        result = self.load_fx(provider, self.true_fx(LAYOUTS[provider]))
        assert self.has_signed or " held" not in result.out, f"a true rate was held: {result.out}"
        self.load_curve(provider, TENORS)

    def fx_slip(self):
        provider, kind = self.provider(), self.chance.choice(["factor", "inverse", "new cross", "new cross", "history"])
        quotes, day = self.true_fx(LAYOUTS[provider]), self.today
        if kind == "new cross":
            via = self.chance.choice(["FJD", "WST", "TOP", "PGK"])
            quotes = self.true_fx([f"NZD/{via}", f"{via}/USD"])
        if kind == "history":
            day -= timedelta(days=self.chance.choice([7, 14]))
        pair = self.chance.choice(list(quotes))
        factor = self.chance.choice([10, 0.1, 100, 1.6, 0.6])
        quotes[pair] = 1 / quotes[pair] if kind == "inverse" else quotes[pair] * factor
        self.load_fx(provider, quotes, day)
        self.slip = provider, quotes, day

    def echo(self):
        """Another provider makes the last slip too."""
        if self.slip:
            provider, quotes, day = self.slip
            other = self.chance.choice([name for name in LAYOUTS if name != provider])
            self.has_signed |= {provider, other} <= {*self.model.order}
            self.load_fx(other, {pair: rate * 1.001 for pair, rate in quotes.items()}, day)

    def curve_slip(self):
        tenor = self.chance.choice(list(TENORS))
        slips = [{tenor: TENORS[tenor]}, TENORS | {tenor: TENORS[tenor] * 10}, {t: r / 100 for t, r in TENORS.items()}]
        self.load_curve(self.provider(), self.chance.choice(slips))

    def index_slip(self):
        self.load_index(self.provider(), {self.chance.choice(["2026-Q1", "2026-Q2"]): self.chance.choice([103, 10300])})

    def decide(self):
        """Settle some hold without looking. The model learns only that a person signed."""
        if holds := self.brp.sql("SELECT id FROM market.v_holds WHERE status = 'open' ORDER BY reason, provider_id"):
            verb = self.chance.choice(["dismiss", "dismiss", "release"])
            self.brp(verb, self.chance.choice(holds)[0], "--reason", "Monday").succeeded()
            self.has_signed |= verb == "release"
            return verb == "release"
        return False

    def retract(self):
        claim = self.chance.choice([claim for claim in self.model.claims if claim.is_live][-4:])
        self.brp("retract", claim.run_id, "--reason", "Monday").succeeded()
        claim.is_live = False
        return True

    def reorder(self):
        """`--yes` signs for withdrawals and small moves, and not for a jump."""
        order, before = self.chance.sample(list(LAYOUTS), self.chance.randint(1, 3)), self.deliver()
        if self.brp("order", "set", ",".join(order), "--reason", "Monday", "--yes").status == 0:
            self.model.order = order
        after = self.deliver()
        staying = {series: row for series, row in before.items() if series in after and series[0] != "index"}
        assert not list(self.model.violations(staying, after)), "rule 11 broke at a change of order"
        return True

    def mistype_setting(self):
        self.brp.set(provider_order=self.chance.choice([None, "a,b", "trial", "aa,bb", "b"]))

    def move_clock(self):
        if self.chance.random() < 0.3:
            self.brp.set(now=(datetime.now(UTC) + timedelta(days=3653)).isoformat())
            self.brp.table(f"NZD,USD,0.55,{self.today}", provider="a")
        moment = self.set_clock()
        self.answers.setdefault(moment, self.brp.show("fx", "--as-of", moment))
        self.hour = self.chance.randint(1, 23)  # It may go back, if the day stays.
        if self.chance.random() < 0.7:
            self.today += timedelta(days=3 if self.today.weekday() == 4 else 1)
        self.set_clock()

    def set_clock(self):
        moment = datetime.combine(self.today, time(self.hour), UTC).isoformat()
        self.brp.set(now=moment)
        return moment


class OnePerson:
    """Someone who uses every command, setting, file and mapping at will, while the second-person rule is on."""

    def __init__(self, monday, web):
        self.brp, self.chance, self.monday, self.web = monday.brp, monday.chance, monday, web
        self.backups = []

    def play(self, moves):
        acts = [self.load, self.load, self.download, self.decide, self.decide, self.set, self.set, self.remap]
        acts += [self.reorder, self.override, self.retract, self.drop, self.govern, self.back_up, self.suspend]
        before = self.served()
        for number in range(moves):
            (act := acts[number] if number < len(acts) else self.chance.choice(acts))()
            after = self.served()
            assert after.items() <= before.items(), (
                f"move {number}, {act.__name__}, changed {after.items() - before.items()}"
            )
            before = after

    def served(self):
        for flow in ("fx_writeback", "swap_writeback", "property_writeback"):
            self.brp.flow(flow, **({"sources": []} if flow == "fx_writeback" else {}))
        by_date = "SELECT 'on', base_currency, quote_currency, calendar_date, mid_rate FROM market.v_fx_daily"
        rows = [
            *self.brp.sql(SERVED),
            *self.brp.sql(by_date),
            *(("sent", *row) for row in self.monday.postgres(DELIVERED)),
        ]
        limits = self.brp.sql(
            "SELECT 'config', config_key, config_value FROM governance_meta.config WHERE effective_to IS NULL"
        )
        return {tuple(row[:-1]): row[-1] for row in [*rows, *limits]}

    def rate(self):
        return f"{0.55 * self.chance.choice([1.01, 0.97, 1.04, 1.3]):.4f}"

    def table(self):
        day = self.monday.today - timedelta(self.chance.choice([0, 0, 4]))
        return f"pair,mid,other,date\nNZDUSD,{self.rate()},{self.rate()},{day}\n"

    def provider(self):
        return self.chance.choice(["a", "b", "trial", "mine"])

    def some_id(self, *kinds):
        rows = [row for kind in kinds for row in self.brp.show(*kind.split())]
        return self.chance.choice([row.get("id") or row["run_id"] for row in rows] or ["none"])

    def load(self):
        name, path = self.provider(), self.brp.file(self.table())
        self.brp(
            "ingest", *self.chance.choice([[name, path], ["table", path, "--dataset", "fx_spot", "--provider", name]])
        )
        self.brp.swaps(
            f"NZ,1Y,{self.monday.today},3.1",
            f"NZ,2Y,{self.monday.today},3.3",
            f"NZ,5Y,{self.monday.today},3.7",
            provider=name,
        )

    def drop(self):
        name = self.provider()
        self.brp.set(vendor_drops=name)
        self.brp.file(self.table(), f"home/uat/inbox/{name}/rates.csv")
        self.brp.flow("ingest")

    def download(self):
        name, self.web.answers = self.provider(), [self.table()]
        self.brp.set(**{f"{name}_url": self.web.url})
        self.brp("ingest", name, *self.chance.choice([[], ["--day-first"], ["--refetch"]]))
        self.brp.set(**{f"{name}_url": None})

    def remap(self):
        keys = self.chance.choice(['columns = { mid_rate = "other" }', "lag_days = 30", 'cadence = "intraday"'])
        self.brp.map_vendor(self.provider(), keys=keys)
        self.download()

    def set(self):
        options = {
            "hold_limits": "fx_spot=off",
            "hold_ranges": "fx_spot=off",
            "second_person": "off",
            "provider_order": "mine",
        }
        self.brp.set(**dict(self.chance.sample(sorted(options.items()), 2)))

    def decide(self):
        id_ = self.some_id("holds --all", "changes", "runs")
        for verb in self.chance.sample(["release", "approve", "dismiss", "release", "approve"], 3):
            self.brp(verb, id_, "--reason", "mine")

    def retract(self):
        self.brp("retract", self.some_id("runs"), "--reason", "mine")

    def reorder(self):
        self.brp("order", "set", self.provider(), "--yes", "--allow-jumps", "--reason", "mine")

    def override(self):
        self.brp("override", "NZD/USD", self.rate(), "--expires", "4h", "--reason", "mine")

    def suspend(self):
        self.brp(self.chance.choice(["suspend", "resume"]), "AUD", "--reason", "mine")

    def govern(self):
        self.brp("policy", "apply", "--reason", "mine")
        self.brp("config", "fr_226_quality_threshold", "0.1", "--reason", "mine")

    def back_up(self):
        self.backups.append(f"backup{len(self.backups)}")
        self.brp("backup", self.backups[-1]).succeeded()
        self.brp("restore", self.chance.choice(self.backups)).succeeded()


@pytest.fixture(autouse=True)
def without_the_gate():
    with patch("expectations.check_rates", return_value=()):
        yield


@pytest.mark.parametrize(
    ("seed", "moves"), [(0, 15), *(pytest.param(seed, 60, marks=pytest.mark.slow) for seed in (3, 4, 9))]
)
def test_nothing_served_jumps_shrinks_or_disappears_unless_signed_for_or_agreed(brp, postgres, seed, moves):
    monday = Monday(brp, postgres, seed)
    monday.play(moves)
    assert monday.tally["held"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "guard",
    ["brp.checks.served.FxServed.doubts", "brp.checks.served.DatedServed.doubts"],
)
def test_the_model_notices_when_the_effect_is_not_judged(brp, postgres, guard):
    with patch(guard, return_value=[]), pytest.raises(AssertionError, match="rule 11 broke"):
        Monday(brp, postgres, seed=3).play(60, only_slips=True)


@pytest.mark.parametrize(
    ("seed", "moves"), [(0, 15), *(pytest.param(seed, 45, marks=pytest.mark.slow) for seed in (1, 2))]
)
def test_one_person_changes_nothing_that_is_served_except_to_stop_it(brp, postgres, web, monkeypatch, seed, moves):
    monkeypatch.setattr("brp.sources.inbox.SETTLE_SECONDS", -1)
    brp.set(
        env="uat",
        ssm="off",
        warehouse="duckdb",
        second_person="off",
        event_bus="none",
        platform_bus="none",
        alert_topic_arn="none",
    )
    monday = Monday(brp, postgres, seed, today=Calendar.NZ.after(datetime.now(UTC).date(), -1))
    brp.set(second_person="on")
    brp("policy", "apply", "--reason", "going live").succeeded()
    OnePerson(monday, web).play(moves)
    assert {"load", "override", "order", "policy"} <= {
        row["kind"] for row in brp.show("changes") if row["status"] != "applied"
    }
