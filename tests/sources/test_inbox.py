import pytest

from brp.core.errors import Code, TransientError
from tests.fixtures.files import FRIDAY, MONDAY


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("brp.sources.inbox.SETTLE_SECONDS", -1)


def listing(brp):
    inbox = brp.folder / "home/inbox"
    return sorted(
        str(path.relative_to(inbox)) for path in inbox.rglob("*") if path.is_file() and path.parent.name != ".sizes"
    )


def test_files_are_loaded_once_and_moved_aside_the_failed_ones_with_their_reason(brp):
    files = {
        "ecb/good.csv": MONDAY,
        "ecb/bad.csv": "",
        "ecb/big.csv.part": "",
        "nobody/x.csv": MONDAY,
        "loose.csv": MONDAY,
    }
    files["table/swap_curve/desk/nz.csv"] = "jurisdiction,tenor,rate_date,rate\nNZ,2Y,2026-11-20,3\n"
    for name, content in files.items():
        brp.file(content, f"home/inbox/{name}")
    assert brp.flow("ingest").status
    failed = [
        f"{name}{end}"
        for name in ("ecb/failed/bad.csv", "failed/loose.csv", "nobody/failed/x.csv")
        for end in ("", ".reason.txt")
    ]
    assert listing(brp) == sorted(
        [*failed, "ecb/big.csv.part", "ecb/loaded/good.csv", "table/swap_curve/desk/loaded/nz.csv"]
    )
    assert "empty" in (brp.folder / "home/inbox/ecb/failed/bad.csv.reason.txt").read_text()
    assert "No file is waiting" in brp.flow("ingest").succeeded().out
    assert (brp.rate("EUR/NZD"), len(brp.show("swaps")), len(brp.show("runs"))) == ("2.00790000", 1, 3)


def test_a_second_file_of_the_same_name_overwrites_nothing(brp):
    for content in (FRIDAY, MONDAY):
        brp.file(content, "home/inbox/ecb/rates.csv")
        brp.flow("ingest").succeeded()
    assert {path.read_text() for path in (brp.folder / "home/inbox/ecb/loaded").glob("*.csv")} == {FRIDAY, MONDAY}


def test_the_rest_of_a_file_whose_copy_stalled_is_loaded(brp):
    start = "jurisdiction,tenor,rate_date,rate\nNZ,2Y,2026-11-20,3\n"
    with brp.file(start, "home/inbox/table/swap_curve/desk/nz.csv").open("a") as copy:
        brp.flow("ingest").succeeded()
        assert "No file is waiting" in brp.flow("ingest").succeeded().out
        copy.write("NZ,3Y,2026-11-20,3.1\n")
    assert "has grown" in brp.flow("ingest").succeeded().out
    assert len(brp.show("swaps")) == 2
    assert listing(brp) == ["table/swap_curve/desk/loaded/nz.csv"]


def test_nothing_is_kept_about_a_loaded_file_that_was_cleared_away(brp):
    brp.file(MONDAY, "home/inbox/ecb/rates.csv")
    brp.flow("ingest").succeeded()
    (brp.folder / "home/inbox/ecb/loaded/rates.csv").unlink()
    brp.flow("ingest").succeeded()
    assert not list((brp.folder / "home/inbox").rglob("rates.csv"))


def test_a_file_that_is_still_arriving_is_left(brp, monkeypatch):
    monkeypatch.setattr("brp.sources.inbox.SETTLE_SECONDS", 3600)
    brp.file(MONDAY, "home/inbox/ecb/rates.csv")
    brp.flow("ingest").succeeded()
    assert listing(brp) == ["ecb/rates.csv"]


def test_a_file_stays_when_the_fault_is_not_its_own(brp, monkeypatch):
    def busy(*_, **__):
        raise TransientError(Code.WAREHOUSE_BUSY, "in use")

    monkeypatch.setattr("brp.changes.storing.store", busy)
    brp.file(MONDAY, "home/inbox/ecb/rates.csv")
    brp.flow("ingest").failed("WAREHOUSE_BUSY")
    assert listing(brp) == ["ecb/rates.csv"]
