"""Input past each stated limit is refused, in a process whose memory and processor time are capped."""

import resource
import subprocess
import sys
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import xlsxwriter

pytestmark = pytest.mark.slow
HEADER = "Date,USD,NZD\n"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


def test_each_limit_gives_its_refusal_and_the_next_file_loads(brp):
    with brp.file(HEADER, "large.csv").open("a") as file:
        file.truncate(257 * 2**20)
    with ZipFile(brp.folder / "bomb.zip", "w", ZIP_DEFLATED) as archive, archive.open("a.csv", "w") as member:
        member.writelines([b"0" * 2**20] * 257)
    with xlsxwriter.Workbook(brp.folder / "sparse.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Date", "USD"])
        sheet.write(1_000_000, 16_000, 1)
    brp.file(HEADER + "," * 2001 + "\n", "wide.csv")
    brp.file(HEADER + "," * 1900 + "x\n" + "x\n" * 30_000, "cells.csv")
    brp.file("title\n" * 51 + HEADER + "2026-11-20,1,2\n", "deep.csv")
    brp.file('<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]><a>&b;</a>', "entities.xml")
    brp.file(HEADER + "2026-11-20,1.1,10000000000\n", "good.csv")
    too_large = ["large.csv", "bomb.zip", "sparse.xlsx", "wide.csv", "cells.csv"]

    command = [
        sys.executable,
        "-c",
        "from cli.app import main; main()",
        "ingest",
        "ecb",
        *too_large,
        "deep.csv",
        "entities.xml",
        "good.csv",
    ]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert [line.partition(":")[0] for line in done.stderr.splitlines()] == ["FILE_TOO_LARGE"] * 5 + [
        "FILE_UNRECOGNISED"
    ] * 2
    assert (done.returncode, "1 stored, 1 rejected" in done.stdout) == (1, True)
