import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

from brp.bootstrap import bootstrap
from cli.console.access import TokenAccess, access_for
from cli.console.server import server_for


def fields_of(form):
    return {each["name"]: each["value"] for each in form.select("input[name][value]")}


class Running:
    """A console on a real socket, with the settings as they were when it started."""

    def __init__(self, access, port):
        self.token = access.person.token if isinstance(access, TokenAccess) else None
        self.origin = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.origin, follow_redirects=True, timeout=60, verify=False)

    def url(self, path):
        return str(httpx.URL(self.origin + path).copy_merge_params({"token": self.token} if self.token else {}))

    def get(self, path, status=200):
        return self._page(self.client.get(self.url(path)), status)

    def post(self, path, files=None, **fields):
        return self._page(self.client.post(self.url(path), data=fields, files=files), 200)

    def review(self, action, **fields):
        return self.get(f"/review?{httpx.QueryParams(action=action, **fields)}")

    def confirm(self, page, **typed):
        """Send a page's form as a browser would, with every box ticked."""
        form = page.find("form", method="post")
        return self.post(form["action"].partition("?")[0], **fields_of(form) | typed)

    def decide(self, action, **fields):
        return self.confirm(self.review(action, **fields), reason="checked")

    def _page(self, reply, status):
        assert reply.status_code == status, (reply.url, reply.text.partition("<main")[2][:900])
        page = BeautifulSoup(reply.text, "html.parser").main
        page.words = " ".join(page.get_text().split())
        return page


@contextmanager
def _running():
    platform = bootstrap()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        access = access_for(platform, "127.0.0.1", port)
        server = server_for(platform, access)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        running = Running(access, port)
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
