"""A reader that a mapping names."""

import sys

import pytest

from tests.fixtures.manual import blocks


@pytest.fixture
def load(brp, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(reader):
        brp.file(reader, "config/kiwi_reader.py")
        brp.set(providers=brp.file(blocks("sources", "toml")[-1], "config/providers.toml"))
        return brp("ingest", "kiwi", brp.file(blocks("sources", "text")[0]))

    yield load
    sys.modules.pop("kiwi_reader", None)


def test_the_manual_s_reader_loads_as_described(brp, load):
    load(blocks("sources", "python")[0]).succeeded()
    assert (brp.rate("NZD/USD"), brp.show("rejects")[0]["location"]) == ("0.54480000", "line 3")


@pytest.mark.parametrize(
    ("reader", "code", "named"),
    [
        ("def reed(data): pass", "MAPPING_INVALID", "read"),
        ("def read(data", "MAPPING_INVALID", "SyntaxError"),
        ("def read(data): return [{'quote': 'USD', 'rate': 0.5, 'date': '2026-11-20'}]", "MAPPING_INVALID", "float"),
        ("def read(data): return {'rate': '1'}", "MAPPING_INVALID", "for each row"),
        ("def read(data): raise SystemExit('bad')", "FILE_UNRECOGNISED", "bad"),
        ("def read(data): return []", "FILE_UNRECOGNISED", "no row"),
        (
            "def read(data):\n yield {'quote': 'USD', 'rate': '0.5', 'date': '2026-11-20'}\n 1 / 0",
            "FILE_UNRECOGNISED",
            "Zero",
        ),
    ],
)
def test_a_faulty_reader_is_named_and_loads_nothing(brp, load, reader, code, named):
    assert named in load(reader).failed(code).err
    assert brp.show("fx") == []
