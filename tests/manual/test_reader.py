"""The reader notices when a page is wrong. Otherwise the tests of the pages would prove nothing."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ("echo NZD/USD 0.5448", "NZD/USD 0.5449"),
        ("echo first; echo second", "second\nfirst"),
        ("echo hold 1111aaaa; echo hold 2222bbbb", "hold 69f243d0\nhold 69f243d0"),
        ("false\necho done", "done"),
        ("brp no-such-command", ""),
    ],
    ids=["another number", "another order", "another id", "a failed command", "an unknown command"],
)
def test_a_wrong_page_fails(reader, monkeypatch, script, shown):
    monkeypatch.setattr("tests.manual.reader.page", lambda _: f"```sh\n{script}\n```\n\n```text\n{shown}\n```\n")
    with pytest.raises(AssertionError):
        reader.follow("wrong")
