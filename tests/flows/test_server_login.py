"""Who can read the server's password, and where it is sent."""

import os

import pytest
from filelock import FileLock

from flows.runtime import environment
from flows.runtime.environment import Login
from tests.fixtures.files import MONDAY
from tests.fixtures.servers import mode

OWN = environment.new_login(4200)
NOTHING = Login(None, None)


@pytest.fixture
def home(tmp_path):
    """Leave a home as a running `brp up` does."""
    with FileLock(environment.lock_file(tmp_path)):
        environment.publish_login(tmp_path, OWN)
        yield tmp_path


@pytest.mark.parametrize("url", [None, "", OWN.url, "http://localhost:4200/api/"])
def test_the_running_server_is_found_with_its_password(home, url):
    assert environment.choose_login(home, Login(url, None)) == OWN


@pytest.mark.parametrize("url", ["http://127.0.0.1:4201/api", "https://prefect.invalid:4200/api"])
def test_another_server_gets_its_own_password_and_never_the_generated_one(home, url):
    assert environment.choose_login(home, Login(url, None)) == Login(url, None)
    assert environment.choose_login(home, Login(url, OWN.password)) == Login(url, None)
    assert environment.choose_login(home, Login(url, "admin:theirs")) == Login(url, "admin:theirs")


def test_what_a_killed_server_left_is_ignored(tmp_path):
    with FileLock(environment.lock_file(tmp_path)):
        environment.publish_login(tmp_path, OWN)
    assert environment.choose_login(tmp_path, NOTHING) == NOTHING


@pytest.mark.parametrize(("folder", "password"), [(0o700, 0o600), (0o755, 0o600), (0o750, 0o600), (0o2770, 0o640)])
def test_only_a_group_that_may_write_to_the_home_can_read_the_password(tmp_path, folder, password):
    tmp_path.chmod(folder)
    environment.password_file(tmp_path).touch(0o644)
    environment.publish_login(tmp_path, OWN)
    assert (mode(tmp_path), mode(environment.password_file(tmp_path))) == (folder, password)


@pytest.mark.parametrize("env", ["local", "uat"])
def test_a_new_home_is_private_and_an_existing_one_keeps_its_mode(brp, env):
    brp.set(env=env, now=None, ssm="off", warehouse="duckdb", provider_order="ecb", alert_topic_arn="none")
    (brp.folder / "old").mkdir()
    (brp.folder / "old").chmod(0o755)
    for name, expected in (("parent/new", 0o700), ("old", 0o755)):
        brp.set(home=brp.folder / name)
        brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
        assert mode(brp.folder / name) == expected


@pytest.mark.slow
def test_a_flow_sends_another_server_no_generated_password_even_if_it_inherits_one(brp, home, web):
    web.answers = [(404, "")]
    brp.set(home=home)
    os.environ |= {"PREFECT_API_URL": f"{web.url}/api", "PREFECT_API_AUTH_STRING": OWN.password}
    script = "import prefect; from flows.send_alerts import send_alerts; send_alerts()"
    assert brp.process("-c", script).status == 1
    assert {request.headers.get("Authorization") for request in web.requests} == {None}
