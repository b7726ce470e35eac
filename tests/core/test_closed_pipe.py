"""Output that nobody reads any longer, as after `| head`."""

import os
import subprocess
import sys

import pytest

from tests.fixtures.files import MONDAY
from tests.fixtures.up import BRP

pytestmark = pytest.mark.slow


def unread(*arguments, both=False):
    """Run Python with its output, and with `both` its errors too, on a pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        errors = pipe if both else subprocess.PIPE
        done = subprocess.run([sys.executable, *map(str, arguments)], stdout=pipe, stderr=errors, text=True)
    return done.returncode, done.stderr


def test_a_write_back_still_writes_and_emits(brp, prefect, postgres, bus):
    assert unread("-m", "flows.fx_writeback", "--source", "ecb", brp.file(MONDAY)) == (0, "")
    assert (len(bus.take()), brp.delivered()["NZD/USD"]) == (1, "0.54479805")


def test_so_does_one_that_is_run_from_python(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    assert unread("-c", "from flows.fx_writeback import fx_writeback; fx_writeback()") == (0, "")
    assert brp.delivered()["NZD/USD"] == "0.54479805"


def test_a_command_exits_with_the_status_that_its_work_earned(brp):
    assert unread(BRP, "--help") == (0, "")
    assert unread(BRP, "sql", "SELECT * FROM range(50000)", "--format", "csv") == (0, "")
    assert unread(BRP, "sql", "SELECT nothing", both=True) == (1, None)
    assert unread(BRP, "sql", both=True) == (2, None)
