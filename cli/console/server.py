"""Serves the console: it admits each request, checks its role and its form, and works out its page in a thread."""

import asyncio
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import expectations
from brp.bootstrap import Platform
from brp.core import locks
from brp.core.errors import Code, PlatformError, UsageError, named
from brp.core.secrets import shown_traceback
from brp.files.containers import MAX_BYTES, check_bytes
from cli.console import decisions, delivery, holds, loading, rates, reports, status
from cli.console.access import Access, SignIn, TokenAccess, access_for, is_same_secret, turned_away
from cli.console.people import Person, Role, Shelf, Upload
from cli.console.rendering import CONTENT_SECURITY_POLICY
from cli.console.visit import Visit

Page = Callable[[Visit], Response]
_PAGES: dict[str, Page] = {
    "/": status.show_attention,
    "/feeds": status.show_feeds,
    "/decisions": decisions.show_decisions,
    "/policy": decisions.show_policy,
    "/review": decisions.review,
    "/hold/{id}": holds.show_hold,
    "/run/{run_id}": loading.show_run,
    "/original/{run_id}": loading.original,
    "/load": loading.show,
    "/delivery/{name}": delivery.show_delivery,
    "/rates": rates.show_search,
    "/rate": rates.show,
    "/rate.csv": rates.download,
    "/curve": rates.show_curve,
    "/compare": rates.compare,
    "/lineage": rates.lineage,
    "/month-end": reports.show_month_end,
    "/month-end.xlsx": reports.download_month_end,
    "/providers": reports.show_providers,
    "/report": reports.show_day,
}
_FORMS: dict[str, tuple[Page, Role]] = {
    "/decide": (decisions.decide, Role.OPERATOR),
    "/deliver": (delivery.deliver, Role.OPERATOR),
    "/load": (loading.receive, Role.OPERATOR),
    "/reveal": (delivery.reveal, Role.APPROVER),
}
"""Only these change anything. Each is sent by POST, and needs at least this role."""
_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_STATUS = {Code.USAGE: 400, Code.NOT_ALLOWED: 403}
_STATUS |= dict.fromkeys([Code.ID_NOT_FOUND, Code.RATE_NOT_FOUND, Code.RUN_NOT_FOUND], 404)
_USUAL_PORT, _FORM_BYTES = 4300, 2**16


def serve(platform: Platform, host: str, port: int | None) -> None:
    access_for(platform, host, port or _USUAL_PORT)  # Nothing listens until the settings are known to be sound.
    with _listen(host, port) as listener:
        port = listener.getsockname()[1]
        access = access_for(platform, host, port)
        if isinstance(access, TokenAccess):
            print(f"The console is at http://127.0.0.1:{port}/?token={access.person.token}")
            print(f"It acts as {access.person.identity}, so keep that address to yourself.", end=" ")
        elif isinstance(access, SignIn):
            print(f"The console is at {access.url}/")
            print(f"It listens on {host}:{port}, and people sign in at {platform.settings.oidc_issuer}.", end=" ")
        print("Ctrl-C stops it.", flush=True)
        Thread(target=expectations.prepare, daemon=True).start()  # The first load then need not wait.
        with suppress(KeyboardInterrupt):
            server_for(platform, access).run([listener])


def server_for(platform: Platform, access: Access) -> uvicorn.Server:
    """Build the server. It keeps no log of requests, since an address may have a token."""
    console = _Console(platform, access)
    forms = _FORMS | ({"/sign-out": (partial(_sign_out, access), Role.VIEWER)} if isinstance(access, SignIn) else {})
    routes = [
        *access.routes,
        *(Route(path, partial(console.answer, page, Role.VIEWER)) for path, page in _PAGES.items()),
        *(Route(path, partial(console.answer, *form), methods=["POST"]) for path, form in forms.items()),
        Route("/data-docs/{key}/{path:path}", console.answer_for_data_docs),
        Route("/{anything:path}", partial(console.answer, _no_such_page, Role.VIEWER), methods=["GET", "POST"]),
    ]
    app = Starlette(routes=routes, middleware=access.middleware)
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False, ws="none", lifespan="off")
    )


def _listen(host: str, port: int | None) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, _USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and host == "127.0.0.1":
            return _listen(host, 0)
        cause = f"{host}:{port or _USUAL_PORT} cannot be used ({os.strerror(abs(error.errno or 0))})"
        raise UsageError(cause, "Choose another --port or --host.") from error


@dataclass(frozen=True)
class _Console:
    platform: Platform
    access: Access
    _answers: Shelf["asyncio.Future[Response]"] = field(default_factory=lambda: Shelf(500))

    async def answer(self, page: Page, role: Role, request: Request) -> Response:
        admitted = self.access.admit(request)
        response = await self._page(page, role, request, admitted) if isinstance(admitted, Person) else admitted
        return _with_headers(response)

    async def answer_for_data_docs(self, request: Request) -> Response:
        """Admit by the key in the address, since a sandboxed page sends no cookie for its own files."""
        for person in self.access.people():
            if is_same_secret(request.path_params["key"], person.data_docs_key):
                visit = Visit(self.platform, Person(person.identity, Role.VIEWER), request.path_params)
                return _with_headers(await run_in_threadpool(status.show_data_docs, visit))
        return _with_headers(turned_away("Open the Data Docs again from the console's Feeds page."))

    async def _page(self, page: Page, role: Role, request: Request, person: Person) -> Response:
        try:
            person.require(role)
            visit = await _read(self.platform, person, request)
            if request.method != "POST":
                return await run_in_threadpool(_after_waiting_runs, page, visit)
            if person.is_signed_in and not is_same_secret(visit.text("token"), person.token):
                return turned_away("This form is not from your present session. Go back, and load its page again.")
            return await self._once(page, visit)
        except Exception as error:
            if os.environ.get("BRP_DEBUG"):
                print(shown_traceback(error), file=sys.stderr)
            failure = named(error)
            code = _STATUS.get(failure.code, 400 if failure.code.name.startswith("FILE_") else 500)
            return Visit(self.platform, person, {}).page("failure.html", code, failure=failure)

    async def _once(self, page: Page, visit: Visit) -> Response:
        """Act on a form once. If the same copy of it comes again, as after a double click, it gets the same answer."""
        sent = (visit.person.token, page, sorted(visit.fields.items()), visit.upload and hash(visit.upload))
        key = sha256(repr(sent).encode(errors="replace")).hexdigest()
        if key not in self._answers.things or not visit.text("once"):
            self._answers.put(asyncio.ensure_future(run_in_threadpool(_after_waiting_runs, page, visit)), key)
        return await asyncio.shield(self._answers.things[key])


async def _read(platform: Platform, person: Person, request: Request) -> Visit:
    """Read a request's fields. One that is given several times, as by checkboxes, has its values between spaces."""
    given, upload = list(request.query_params.multi_items()), None
    if request.method == "POST":
        check_bytes(int(request.headers.get("content-length", MAX_BYTES * 2)) - _FORM_BYTES)
        async with request.form(max_files=1) as form:
            for name, value in form.multi_items():
                if not isinstance(value, UploadFile):
                    given.append((name, value))
                elif value.filename:
                    upload = Upload(value.filename, await value.read())
    values: dict[str, dict[str, None]] = {}
    for name, value in given:
        values.setdefault(name, {})[value] = None
    fields = {name: " ".join(each) for name, each in values.items()}
    return Visit(platform, person, fields | request.path_params, upload, request.url.path)


def _with_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _after_waiting_runs(page: Page, visit: Visit) -> Response:
    """Work out a page, but first let any run that waits for an embedded warehouse have its turn."""
    file, deadline = visit.own.folder / "warehouse.duckdb", time.monotonic() + locks.PATIENCE_SECONDS
    while file.exists() and locks.is_awaited(file) and time.monotonic() < deadline:
        time.sleep(0.02)
    return page(visit)


def _sign_out(access: SignIn, visit: Visit) -> Response:
    access.sign_out(visit.person)
    return visit.page("signed_out.html", link=None)


def _no_such_page(visit: Visit) -> Response:
    raise PlatformError(Code.ID_NOT_FOUND, "the console has no such page", "Choose one from the menu.")
