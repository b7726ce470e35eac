"""Every test gets a home of its own and no settings, and can reach only this machine."""

import json
import os
import shutil
import sys
import tempfile
from ipaddress import ip_address
from pathlib import Path

import pytest
from hypothesis import settings

REAL_FILES = os.environ.get("BRP_REAL_FILES") or os.environ.get("TEST_REAL_FILES")
_PREFIX = "BRP_TEST_SNOWFLAKE_"
REAL_SNOWFLAKE = {
    name.removeprefix(_PREFIX).lower(): os.environ[name] for name in os.environ if name.startswith(_PREFIX)
}
PREFECT_HOME = tempfile.mkdtemp(prefix="brp-prefect-")

for name in list(os.environ):
    if name.startswith(("BRP_", "PREFECT_", "AWS_", "PG")) or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "ap-southeast-2",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PREFECT_HOME": PREFECT_HOME,
    # Under names that the processes of a parallel run inherit.
    "TEST_REAL_FILES": REAL_FILES or "",
    "TEST_SNOWFLAKE": os.environ.get("TEST_SNOWFLAKE") or json.dumps(REAL_SNOWFLAKE),
    # Should a test download by mistake, even in a child process, it finds a closed port.
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9/",
    "BRP_ECB_URL": "http://127.0.0.1:9/",
    "BRP_RBA_URL": "http://127.0.0.1:9/",
}
# Away from any .env in the checkout, and before any driver is imported.
checkout = Path.cwd()
os.chdir(PREFECT_HOME)
import flows  # noqa: E402, F401

os.chdir(checkout)

pytest_plugins = [
    "tests.fixtures.plain_tasks",
    "tests.fixtures.web",
    "tests.fixtures.hooks",
    "tests.fixtures.nzfma",
    "tests.fixtures.vendor",
    "tests.fixtures.aws",
    "tests.fixtures.postgres",
    "tests.fixtures.prefect",
    "tests.fixtures.snowflake",
    "tests.fixtures.bank",
    "tests.fixtures.kafka",
    "tests.fixtures.premigrated",
    "tests.fixtures.kept_open",
]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def _only_loopback(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        if host != "localhost" and not ip_address(host).is_loopback:
            raise RuntimeError(f"a test tried to reach {host}")


if os.environ["TEST_SNOWFLAKE"] == "{}":
    sys.addaudithook(_only_loopback)


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


@pytest.fixture(autouse=True)
def brp(tmp_path, monkeypatch, capsys):
    from tests.fixtures.driver import Driver

    before = dict(os.environ)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("brp.changes.loading.PAUSES_SECONDS", [0.01, 0.02])
    driver = Driver(tmp_path, capsys)
    driver.set(home=tmp_path / "home", now="2026-11-23T18:00:00Z")
    yield driver
    os.environ.clear()
    os.environ |= before


@pytest.fixture(scope="session")
def real_files():
    if not REAL_FILES:
        pytest.skip("BRP_REAL_FILES is not set")
    return checkout / REAL_FILES
