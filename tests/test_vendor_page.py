"""The page on adding a vendor can be followed as it is written."""

import json
import os
import re
import shlex

import pytest

from brp.bootstrap import bootstrap
from brp.sources.mapping import read_mappings
from deployments.schedules import definitions
from tests.fixtures.files import by_mapping, rates
from tests.fixtures.manual import blocks, page

SHAPES = page("vendors").partition("## Shapes")[2].partition("## Requests")[0]
SHARED, *EXAMPLES = re.findall(r"```\w+\n(.*?)```", SHAPES, re.DOTALL)


@pytest.mark.parametrize("number", range(0, len(EXAMPLES), 2))
def test_each_shape_gives_the_rate_that_the_page_says(number):
    (batch,) = by_mapping(SHARED + EXAMPLES[number + 1], EXAMPLES[number]).batches
    assert (rates(batch)["USD/NZD 2026-11-20"], batch.rejects.height) == ("1.8", 0)


def test_the_presets_examples_are_valid():
    assert [name for toml in blocks("presets", "toml") for name in read_mappings(toml)] == ["fixer", "treasury", "abs"]


def test_from_a_reply_to_a_schedule(brp, web):
    def run(script):
        """Run a block's commands, and give the result of the last."""
        for program, *words in map(shlex.split, script.splitlines()):
            if program == "export":
                os.environ.update(word.split("=") for word in words)
            else:
                result = brp(*words)
        return result

    reply, (bare, mapped, request, schedule, *_) = blocks("vendors", "json")[0], blocks("vendors", "toml")
    look, ask, backfill = blocks("vendors", "sh")
    brp.file(reply, "reply.json")
    brp.file(bare, "providers.toml")
    assert "its paths are days.rates, days." in run(look).failed("FILE_UNRECOGNISED").err
    brp.file(mapped, "providers.toml")
    assert "0.01145300" in run(look).succeeded().out

    web.answers = [lambda asked: reply if asked.headers["X-Api-Key"] == "your-key" else (401, json.dumps({}))]
    brp.file(mapped + request.replace("https://api.acme.example", web.url) + schedule, "providers.toml")
    assert "2 would be stored" in run(ask).succeeded().out
    assert "0.55038802" in run(backfill).succeeded().out
    assert web.requests[-1].query == {"start": "2026-10-01", "end": "2026-11-20"}
    scheduled = {each.title: each.status for each in definitions(bootstrap())}
    assert scheduled["ingest acme"] == "5,35 15-17 * * 1-5, in Pacific/Auckland"
    assert scheduled["fx_writeback"] == "every 5 minutes"
