"""A run that a person starts from Prefect's form, and what it tells them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from brp.sources.request import LoadRequest


def submit(brp, monkeypatch, **fields):
    monkeypatch.setattr("flows.runtime.summary.sender", lambda: "prefect:form")
    return brp.flow("ingest", sources=[LoadRequest(**fields)])


def test_spaces_and_empty_fields_do_no_harm(brp, monkeypatch):
    file = brp.file("pair,rate,date\nNZDUSD,0.55,2026-11-23\n")
    fields = {"dataset": "fx_spot ", "provider": " desk", "series": "", "from_date": " ", "calendar": ""}
    assert "1 stored" in submit(brp, monkeypatch, source=" table ", files=[f" {file} ", ""], **fields).succeeded().out


def test_a_failure_names_the_form_s_fields_and_no_option(brp, monkeypatch):
    file = brp.file("pair,rate,date\nNZDUSD,0.55,01/02/2026\n")
    incomplete = submit(brp, monkeypatch, source="table", files=[file]).failed("USAGE", 2).err
    unclear = submit(brp, monkeypatch, source="table", files=[file], dataset="fx_spot", provider="desk").err
    assert "needs a file, `dataset` and `provider`. Correct the form" in incomplete
    assert "Switch `day_first` on or off" in unclear
    assert "--" not in incomplete + unclear


@pytest.mark.slow
def test_a_hold_is_a_warning_whose_command_works_as_printed(brp, prefect, caplog):
    file = brp.file("pair,rate,date\nNZDUSD,5.5,2026-11-23\n")
    request = LoadRequest(source="table", files=[file], dataset="fx_spot", provider="desk")
    brp.flow("ingest", engine=True, sources=[request]).succeeded()
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    (command,) = re.findall("If it is right, run: (.*)", "\n".join(warnings))
    shell = {name: value for name, value in os.environ.items() if name != "BRP_HOME"}
    subprocess.run(command, shell=True, check=True, env=shell | {"PATH": str(Path(sys.executable).parent)})
    assert brp.rate("NZD/USD") == "5.50000000"
