"""The package away from the checkout, on the dependencies of the tests' own environment."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def sources(tmp_path):
    copy = tmp_path / "project"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    return copy


def wheel(sources):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", sources)
    return next((sources / "dist").glob("*.whl"))


def git_url(sources):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *command, cwd=sources)
    return f"git+{sources.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_first_run_is_quiet_and_succeeds(brp, sources, package):
    env = brp.folder / "env"
    run(sys.executable, "-m", "venv", env)
    # A plain path, so that the other environment's link to the checkout is not followed.
    (next(env.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(env / "bin/python", "-m", "pip", "install", *options, package(sources))
    shutil.rmtree(sources)
    assert run(env / "bin/python", "-c", "import cli; print(cli.__file__)").startswith(str(env))

    brp.set(now=None)
    del os.environ["PREFECT_HOME"]
    result = brp.process("-m", "flows.fx_writeback", python=env / "bin/python").succeeded()
    assert (result.err, result.out.split()[0]) == ("", "Nothing")
    assert "0.55038061" in run(env / "bin/brp", "show", "fx", "NZD/USD")
    assert "GROCERIES" in run(env / "bin/brp", "categorise", brp.file("description\nCOLES 0042\n"))
    assert "Wrote" in run(env / "bin/brp", "report")


@pytest.mark.slow
def test_without_the_extras_the_core_runs_and_their_commands_say_how_to_install_them(brp):
    script = """
import sys
sys.modules |= dict.fromkeys(["confluent_kafka", "fastavro", "pyiceberg", "rapidfuzz", "sklearn", "xgboost"])
import flows, deployments.deploy, deployments.doctor
from cli.app import main
from flows.fx_writeback import fx_writeback
from flows.quality_monitor import quality_monitor
fx_writeback(), quality_monitor()
for sys.argv[1:] in (["report"], ["ticks", "stats"], ["categorise", "x.csv"]):
    try:
        main()
    except SystemExit:
        pass
"""
    lines = brp.process("-c", script).succeeded().err.splitlines()
    assert [(line.partition(":")[0], re.findall(r"'\.\[(\w+)]'", line)) for line in lines] == [
        ("EXTRA_MISSING", ["ticks"]),
        ("EXTRA_MISSING", ["categorisation"]),
    ]
