import signal
import subprocess
import sys

import httpx
import pytest

from tests.console.conftest import fields_of
from tests.console.homes import with_fx_hold
from tests.fixtures.web import is_listening


def test_nothing_is_shown_or_done_without_the_token_or_from_another_site(brp, start_console):
    hold, console = with_fx_hold(brp), start_console()
    release = {"action": "release", "id": hold, "reason": "x"}
    release |= {"reviewed": fields_of(console.review("release", id=hold).form)["reviewed"]}
    attempts = [
        ("/decide", {}),
        ("/decide?token=wrong", {}),
        (console.url("/decide"), {"Host": "bank.example"}),
        (console.url("/decide"), {"Host": "127.0.0.1.bank.example"}),
        (console.url("/decide"), {"Origin": "http://127.0.0.1:9"}),
        (console.url("/decide"), {"Origin": "null"}),
    ]
    for url, headers in attempts:
        replies = [console.client.post(url, data=release, headers=headers)]
        replies += [console.client.get(url.replace("/decide", path), headers=headers) for path in ("/", "/absent")]
        assert {(reply.status_code, console.token in reply.text) for reply in replies} == {(403, False)}
    console.client.get(console.url("/decide") + "&" + str(httpx.QueryParams(release)))
    assert [each["id"] for each in brp.show("holds")] == [hold]
    reply = console.client.get(console.url("/"))
    assert ("set-cookie" in reply.headers, "frame-ancestors 'none'" in reply.headers["content-security-policy"]) == (
        False,
        True,
    )


def test_a_form_sends_the_browser_only_to_the_console_s_own_pages(brp, start_console):
    hold, console = with_fx_hold(brp), start_console()
    form = fields_of(console.review("dismiss", id=hold).form) | {"back": "//bank.example", "reason": "x"}
    reply = console.client.post(console.url("/decide"), data=form, follow_redirects=False)
    assert reply.headers["location"].startswith("/decisions?")


@pytest.mark.slow
def test_the_command_prints_its_address_listens_on_loopback_only_and_stops_on_ctrl_c(brp):
    command = [sys.executable, "-c", "from cli.app import main; main()", "console", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = httpx.URL(process.stdout.readline().split()[-1])
            assert (address.host, "No rates have been loaded" in httpx.get(address, timeout=60).text) == (
                "127.0.0.1",
                True,
            )
            with pytest.raises(httpx.ConnectError):
                httpx.get(address.copy_with(host="127.0.0.2"))
            brp("console", "--port", address.port).failed("USAGE", 2)
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read(), is_listening(address.port)) == (0, "", False)
