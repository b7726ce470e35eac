import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

from brp.bootstrap import bootstrap
from cli.console.server import server_for
from cli.console.visit import Console


class Running:
    """A console on a real socket, with the settings as they were when it started."""

    def __init__(self, console, port):
        self.token, self.origin = console.token, f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.origin, follow_redirects=True, timeout=60, verify=False)

    def url(self, path):
        return str(httpx.URL(self.origin + path).copy_merge_params({"token": self.token}))

    def get(self, path, status=200):
        return self._page(self.client.get(self.url(path)), status)

    def post(self, path, files=None, **fields):
        return self._page(self.client.post(self.url(path), data=fields, files=files), 200)

    def _page(self, reply, status):
        assert reply.status_code == status, reply.text
        page = BeautifulSoup(reply.text, "html.parser").main
        page.words = " ".join(page.get_text().split())
        return page


@contextmanager
def _running():
    platform = bootstrap()
    console = Console(platform, platform.warehouse.identity())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = server_for(console)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        running = Running(console, listener.getsockname()[1])
        with running.client:
            yield running
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture
def start_console():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(_running())


@pytest.fixture
def browser():
    """A page of a real browser in Auckland. It must load nothing from elsewhere, and report no fault."""
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))))
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(executable_path=program, args=[only_loopback])
        page, requested, faults = chromium.new_page(timezone_id="Pacific/Auckland"), [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", faults.append)
        yield page
        assert [url for url in requested if not url.startswith(("data:", "file:", "http://127.0.0.1:"))] == []
        assert faults == []
