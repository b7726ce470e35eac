"""The mappings on the page about sources do as it says."""

import re

import pytest

from brp.sources.mapping import read_mappings
from tests.fixtures.files import by_mapping, rates
from tests.fixtures.manual import blocks, page

SHAPES = page("sources").partition("## Shapes")[2].partition("## Requests")[0]
SHARED, *EXAMPLES = re.findall(r"```\w+\n(.*?)```", SHAPES, re.DOTALL)


@pytest.mark.parametrize("number", range(0, len(EXAMPLES), 2))
def test_each_shape_gives_the_rate_that_the_page_says(number):
    (batch,) = by_mapping(SHARED + EXAMPLES[number + 1], EXAMPLES[number]).batches
    assert (rates(batch)["USD/NZD 2026-11-20"], batch.rejects.height) == ("1.8", 0)


def test_the_presets_examples_are_valid():
    (toml,) = [block for block in blocks("sources", "toml") if "preset = " in block]
    assert list(read_mappings(toml).require_sound()) == ["fixer", "treasury", "abs"]
